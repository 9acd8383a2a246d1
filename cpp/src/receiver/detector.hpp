#pragma once

#include "receiver/decisions/decider.hpp"
#include "receiver/learning/within_slot.hpp"
#include "receiver/selection/selector.hpp"
#include "receiver/subspace.hpp"

namespace grantfree::receiver {

/// The way from a slot to the results for devices that are processed together: all of them, or one
/// group.
class Detector {
 public:
  /// `context` has the pilots of the subspace's devices.
  Detector(Context context, const Subspace& subspace);
  Detector(const Detector&) = delete;

  /// Fills in these devices' share of `result`. `unit` is the stated noise amplitude.
  template <class Real>
  void detect(const Slot& slot, const Budget& budget, double unit,
              const DetectionBuffers<Real>& result);

  /// Of the last slot, in units of the stated noise.
  const Report& report() const { return report_; }
  double effective_noise() const {
    return map_.scale() * map_.scale() * posterior_.outcome.effective_noise();
  }

  /// Takes new gains and activities, or returns false if the prior needs a new detector.
  bool update(const Prior& prior);

 private:
  /// Writes the posterior and the report. Returns the prior that they are for.
  const Prior& infer(const Slot& slot, const Budget& budget);
  /// Repeats the first attempt until the learnt values agree with its result.
  const Prior& learn(const Slot& slot, Effort& effort);

  const Context context_;
  Prior stated_;
  Index first_group_, first_device_;
  SubspaceMap map_;
  Selector selector_;
  std::optional<SlotLearner> learner_;
  Decider decider_;
  Posterior posterior_;
  Report report_;
};

}  // namespace grantfree::receiver
