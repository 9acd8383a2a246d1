#pragma once

#include "receiver/posterior.hpp"

namespace grantfree::receiver {

/// Tests devices at a target false-alarm rate. For a silent device with the mode SNRs lambda,
/// llr + sum log(1 + lambda) is a sum of exponentials weighted lambda / (1 + lambda).
///
/// A sender with several choices is active if any plausible one passes, at the rate over the number
/// of independent choices that they amount to.
///
/// A run that has not converged, or that has layers or paths, may underrate its noise. Then the
/// statistics of the many silent devices are larger or spread wider than that law. The test
/// measures by how much, and takes it out.
class FalseAlarmTest {
 public:
  FalseAlarmTest(double rate, const Pilots& pilots, const ChannelPrior& prior, DeviceSpan group);

  /// See Decider::decide.
  void decide(const Posterior& posterior, const Posterior& beliefs, DeviceSpan group, bool* active);

 private:
  /// A choice's statistic, and its mean and variance under silence.
  struct Statistic {
    double value = 0, mean = 0, variance = 0;
  };
  /// For the choice whose columns begin at `first`. Also lists the weights, and the antennas that
  /// have each.
  Statistic statistic(const Posterior& posterior, Id first);
  /// How far the standardised statistics of silent devices are above, and wider than, their law.
  struct Departure {
    double shift = 0, spread = 1;
  };
  Departure measure(const Posterior& posterior, const Posterior& beliefs, DeviceSpan group);
  bool exceeds(double value, double mean, double variance) const;
  /// A run that fails invents a few devices, whose statistics are far out in the law's
  /// tail. This keeps only the most probable, until the false alarms expected among them meet the
  /// rate.
  void ration(const Posterior& posterior, DeviceSpan group, bool* active);

  std::shared_ptr<const Network> network_;
  double rate_, choice_rate_;
  double least_score_;  ///< No statistic passes with fewer deviations above its mean.
  double width_;
  double quantile_;  ///< For one layer of unit weight and that width.
  std::vector<double> weights_, widths_;
  std::vector<std::pair<double, Id>> declared_;  ///< With their probabilities of silence.
};

/// Says who is active, by the thresholds or false-alarm rates of the options, or for least error.
class Decider {
 public:
  /// The prior's groups are those of the options from `first_group`.
  Decider(const Context& context, const Prior& prior, Index first_group);

  /// The arrays have an entry for each sender. A false-alarm rate is tested on the statistics of
  /// `posterior`, and `beliefs` says how probable the devices are and whether the run was sound.
  void decide(const Posterior& posterior, const Posterior& beliefs, const ActivityPrior& prior,
              const double* llr, bool* active);

 private:
  // Each has an entry per group, or none.
  std::vector<double> thresholds_;
  std::vector<FalseAlarmTest> tests_;
};

}  // namespace grantfree::receiver
