#pragma once

#include "receiver/decisions/review.hpp"
#include "receiver/selection/selector.hpp"

namespace grantfree::receiver {

/// Some senders of a slot as a problem of their own, with dense pilots. It is made for that slot.
class Shortlist {
 public:
  /// `devices` has whole senders in rising order. All others count as white noise, of the power
  /// `background` in each layer. With `narrow`, the problem has only as many symbols as the pilots
  /// span dimensions.
  Shortlist(const Context& context, const Slot& slot, const Prior& prior, std::vector<Id> devices,
            const Eigen::VectorXd& background, bool narrow = false);
  Shortlist(const Shortlist&) = delete;

  /// Makes as many attempts as the result calls for.
  void solve(Effort& effort);
  /// Then reviews the result, and writes it to these devices' places in the whole cell's.
  void write(const Budget& budget, Posterior& whole);

  const std::vector<Id> devices;

 private:
  const Slot* slot_;
  std::optional<Slot> narrowed_;

 public:
  const Prior prior;
  const Context context;
  const Layers layers;
  Posterior posterior;

 private:
  Pilots narrow(const Context& whole);

  Selector selector_;
};

}  // namespace grantfree::receiver
