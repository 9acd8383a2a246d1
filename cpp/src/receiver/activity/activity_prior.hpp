#pragma once

#include <cmath>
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

/// Who is likely to transmit: turns likelihood ratios into probabilities. Devices are independent,
/// and each has one column of the pilots.
class ActivityPrior {
 public:
  struct GroupActivity : DeviceSpan {
    /// The nats by which these probabilities depart from the prior, with those up to `least` taken
    /// for zero.
    double information(const Eigen::VectorXd& probability,
                       double least = tuning::least_reported) const {
      const double of_silence = relative_entropy(0, activity, 1);
      double total = 0;
      for (const double p : of(probability))
        total += p <= least ? of_silence : relative_entropy(p, activity, 1);
      return total;
    }

    double activity;
  };

  explicit ActivityPrior(Index devices)
      : log_odds_(Eigen::VectorXd::Zero(kernels::padded<double>(devices))) {}

  void add_group(DeviceSpan devices, double activity) {
    groups_.push_back({devices, 0});
    set(std::ssize(groups_) - 1, activity);
  }
  void set(Index group, double activity) {
    groups_[group].activity = activity;
    groups_[group].of(log_odds_).setConstant(std::log(activity) - std::log1p(-activity));
  }

  const std::vector<GroupActivity>& groups() const { return groups_; }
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
  /// That of all groups.
  double information(const Eigen::VectorXd& probability,
                     double least = tuning::least_reported) const {
    double total = 0;
    for (const GroupActivity& group : groups_) total += group.information(probability, least);
    return total;
  }

 private:
  std::vector<GroupActivity> groups_;
  Eigen::VectorXd log_odds_;
};

}  // namespace grantfree::receiver
