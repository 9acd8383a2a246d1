#pragma once

#include "receiver/posterior.hpp"

namespace grantfree::receiver {

/// Tests devices at a target false-alarm rate. For a silent device with the mode SNRs lambda,
/// llr + sum log(1 + lambda) is a sum of exponentials weighted lambda / (1 + lambda).
class FalseAlarmTest {
 public:
  FalseAlarmTest(double rate, const ChannelPrior& prior);

  bool passes(const Posterior& posterior, Id device);

 private:
  double rate_, width_;
  double quantile_;  ///< For one layer of unit weight.
  std::vector<double> weights_;
};

/// Says who is active, by the thresholds or false-alarm rates of the options, or for least error.
class Decider {
 public:
  /// The prior's groups are those of the options from `first_group`.
  Decider(const ReceiverOptions& options, const Prior& prior, Index first_group);

  void decide(const Posterior& posterior, const ActivityPrior& prior, bool* active);

 private:
  // Each has an entry per group, or none.
  std::vector<double> thresholds_;
  std::vector<FalseAlarmTest> tests_;
};

}  // namespace grantfree::receiver
