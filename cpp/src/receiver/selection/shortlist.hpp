#pragma once

#include "receiver/decisions/review.hpp"
#include "receiver/selection/selector.hpp"

namespace grantfree::receiver {

/// Some senders of a slot as a problem of their own, with dense pilots. It is made for that slot.
class Shortlist {
 public:
  /// `listed` has whole senders in rising order, of whom `expected` are active. All others count
  /// as white noise, of the power `background` in each layer. If `narrowed`, the problem has only
  /// as many symbols as the pilots span dimensions.
  Shortlist(const Context& whole, const Slot& received, const Prior& stated, std::vector<Id> listed,
            double expected, const Eigen::VectorXd& background, bool narrowed = false);
  Shortlist(const Shortlist&) = delete;

  /// Makes as many attempts as the result calls for.
  void solve(Effort& effort);
  /// Then reviews the result, and writes it to these devices' places in the whole cell's.
  void write(const Budget& budget, Posterior& whole);

  const std::vector<Id> devices;
  const Prior prior;
  Slot slot;
  const Context context;
  const Layers layers;
  Posterior posterior;

 private:
  /// Takes the slot into the span of the pilots, and returns them in its coordinates.
  Pilots narrow(const Context& whole);

  Selector selector_;
};

}  // namespace grantfree::receiver
