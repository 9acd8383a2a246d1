#pragma once

#include <cmath>
#include <vector>

#include "receiver/devices.hpp"

namespace grantfree::receiver {

/// Who is likely to transmit: turns likelihood ratios into probabilities. Devices are independent,
/// and each has one column of the pilots.
class ActivityPrior {
 public:
  struct GroupActivity : DeviceSpan {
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

 private:
  std::vector<GroupActivity> groups_;
  Eigen::VectorXd log_odds_;
};

}  // namespace grantfree::receiver
