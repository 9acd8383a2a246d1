#pragma once

#include "receiver/decisions/decider.hpp"
#include "receiver/decisions/mismatch.hpp"
#include "receiver/decisions/review.hpp"
#include "receiver/learning/within_slot.hpp"
#include "receiver/results.hpp"
#include "receiver/selection/selector.hpp"

namespace grantfree::receiver {

/// The way from a slot to the results for devices that are processed together: all of them, or one
/// group.
class Detector {
 public:
  /// `context` has the pilots of the subspace's devices.
  Detector(Context context, const Subspace& subspace);
  Detector(const Detector&) = delete;

  /// The senders that it serves.
  DeviceSpan senders() const {
    return stated_.layout().senders({Id(first_device_), Id(stated_.devices())});
  }

  /// Writes the results of those senders, and the `activity` of their groups among all. `unit` is
  /// the stated noise amplitude.
  void detect(const Slot& slot, const Budget& budget, double unit, const DeviceBuffers& result,
              double* activity);
  /// Writes E[s | active] of a sender in the last slot.
  template <class Real>
  void write_channels(Index sender, double unit, std::complex<Real>* rows) {
    writer_.write_channels(posterior_, stated_.activity, unit, Id(sender - senders().first), rows);
  }
  /// Writes the channel of the strongest path of a sender's likeliest choice, scaled to the
  /// sender's whole gain. Returns the energy of that path's pilot.
  double sample_channel(Index sender, double unit, Complex* row);

  /// Of the last slot, in units of the stated noise.
  const Report& report() const { return report_; }
  double effective_noise() const {
    return map_.scale() * map_.scale() * posterior_.outcome.effective_noise();
  }

  /// See Posterior::point_noise.
  const Eigen::VectorXd& point_noise() const { return posterior_.point_noise; }

  /// Takes new gains and activities, or returns false if the prior needs a new detector.
  bool update(const Prior& replacement);

 private:
  /// Writes the posterior and the report. Returns the prior that they are for.
  const Prior& infer(const Slot& slot, const Budget& budget);
  /// Learns the noise and the activity, beginning from the posterior under the stated ones, and
  /// solves again. Returns the prior that the posterior is then for.
  const Prior& learn(const Slot& slot, Effort& effort);
  /// Takes the last look at the posterior, and prepares the test of a false-alarm rate.
  void review(const Slot& slot, const Prior& prior, const Budget& budget);
  bool contradicts(const Prior& prior);

  const Context context_;
  Prior stated_;
  Index first_group_, first_device_;
  SubspaceMap map_;
  ResultWriter writer_;
  Layers layers_;
  Selector selector_;
  Review review_;
  std::unique_ptr<SlotLearner> learner_;
  Decider decider_;
  StructureTest structure_;
  Posterior posterior_;
  std::unique_ptr<Posterior> trial_;        ///< Under a learnt prior.
  const Posterior* beliefs_ = &posterior_;  ///< See Decider::decide.
  Report report_;
};

}  // namespace grantfree::receiver
