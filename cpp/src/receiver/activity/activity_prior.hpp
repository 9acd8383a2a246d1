#pragma once

#include <cmath>
#include <numbers>
#include <vector>

#include "receiver/devices.hpp"

namespace grantfree::receiver {

/// log(exp(a) + exp(b)), of which one may be zero.
inline double log_sum(double a, double b) {
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

/// The nats by which `seen` active devices among `count` depart from the `expected` number.
inline double relative_entropy(double seen, double expected, double count) {
  const auto term = [](double a, double b) { return a > 0 && b > 0 ? a * std::log(a / b) : 0; };
  return term(seen, expected) + term(count - seen, count - expected);
}

/// The nearest power of two. What is set up for this value serves while the activity drifts.
inline double typical_activity(double activity) {
  int exponent = 0;
  return std::frexp(activity * std::numbers::sqrt2, &exponent) > 0 ? std::ldexp(0.5, exponent) : 0;
}

/// Who is likely to transmit: turns likelihood ratios into probabilities. Devices are independent,
/// and each has one column of the pilots.
class ActivityPrior {
 public:
  struct GroupActivity : DeviceSpan {
    double activity;  ///< The mean over its devices.
  };

  explicit ActivityPrior(Index devices)
      : activity_(devices), log_odds_(Eigen::VectorXd::Zero(kernels::padded<double>(devices))) {}

  /// `each` is empty, or has the devices' own activities, whose mean is `activity`.
  void add_group(DeviceSpan devices, double activity, const Vector<double>& each = {}) {
    groups_.push_back({devices, activity});
    if (each.size() == 0) {
      devices.of(activity_).setConstant(activity);
      devices.of(log_odds_).setConstant(logit(activity));
    } else {
      devices.of(activity_) = each;
      devices.of(log_odds_) = (each.array() / (1 - each.array())).log();
    }
  }
  /// Changes a group's activity. Devices that differ all have their odds scaled alike.
  void set(Index g, double activity) {
    GroupActivity& group = groups_[g];
    auto each = group.of(activity_), log_odds = group.of(log_odds_);
    if (each.minCoeff() == each.maxCoeff()) {
      each.setConstant(activity);
      log_odds.setConstant(logit(activity));
    } else if (const double shift = logit(activity) - logit(group.activity); std::isfinite(shift)) {
      log_odds.array() += shift;
      each = 1 / (1 + (-log_odds.array()).exp());
    }
    group.activity = activity;
  }

  const std::vector<GroupActivity>& groups() const { return groups_; }
  /// Of every device.
  const Eigen::VectorXd& activities() const { return activity_; }
  /// Infinite for a device that is certain to be active or silent.
  double log_odds(Id device) const { return log_odds_[device]; }

  double probability(Id device, double llr) const {
    return 1 / (1 + std::exp(-llr - log_odds_[device]));
  }
  /// For the devices of a tile.
  template <class Real>
  void probabilities(const Algebra<Real>& algebra, DeviceList devices, const PerTile<Real>& llr,
                     PerTile<Real>& probability) const {
    std::ranges::transform(devices, probability.begin(), [&](Id n) { return log_odds_[n]; });
    algebra.posterior(std::ssize(devices), llr.data(), probability.data(), probability.data());
  }
  /// For all devices, in arrays that are padded for the kernels.
  void probabilities(const Algebra<double>& algebra, const Eigen::VectorXd& llr,
                     Eigen::VectorXd& probability) const {
    algebra.posterior(groups_.back().end(), llr.data(), log_odds_.data(), probability.data());
  }

  /// The mean number of active devices.
  double expected() const {
    double total = 0;
    for (const GroupActivity& group : groups_) total += group.activity * group.count;
    return total;
  }
  /// The nats by which these devices' probabilities depart from the prior, with those up to `least`
  /// taken for zero.
  double information(DeviceSpan devices, const Eigen::VectorXd& probability,
                     double least = tuning::least_reported) const {
    double total = 0, activity = 0, of_silence = 0;
    for (Id n = devices.first; n < devices.end(); ++n) {
      if (activity_[n] != activity) {
        activity = activity_[n];
        of_silence = relative_entropy(0, activity, 1);
      }
      total += probability[n] <= least ? of_silence : relative_entropy(probability[n], activity, 1);
    }
    return total;
  }
  /// That of all devices.
  double information(const Eigen::VectorXd& probability,
                     double least = tuning::least_reported) const {
    return information({0, Id(activity_.size())}, probability, least);
  }

 private:
  static double logit(double activity) { return std::log(activity) - std::log1p(-activity); }

  std::vector<GroupActivity> groups_;
  Eigen::VectorXd activity_, log_odds_;
};

}  // namespace grantfree::receiver
