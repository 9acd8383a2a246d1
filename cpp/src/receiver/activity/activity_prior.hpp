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

/// Who is likely to transmit: turns likelihood ratios into probabilities. Senders are independent,
/// and an active one is heard on all the paths of one choice. Arrays have an entry for each column.
/// The ratio of a column is that of its whole choice, once it has been pooled.
class ActivityPrior {
 public:
  struct GroupActivity : DeviceSpan {
    double activity;  ///< The mean over its senders.
  };

  ActivityPrior(Index devices, Layout layout);

  /// `each` is empty, or has the senders' own activities, whose mean is `activity`.
  void add_group(DeviceSpan devices, double activity, const Vector<double>& each = {});
  /// Changes a group's activity. Senders that differ all have their odds scaled alike.
  void set(Index group, double activity);
  /// One group by itself.
  ActivityPrior part(Index group) const;
  /// Some whole senders, as one group.
  ActivityPrior part(DeviceList devices) const;

  Layout layout() const { return layout_; }
  const std::vector<GroupActivity>& groups() const { return groups_; }
  /// The probability that each column is in use.
  const Eigen::VectorXd& activities() const { return activity_; }
  /// Of the column's sender. Infinite if that is certain to be active or silent.
  double log_odds(Id device) const { return log_odds_[device]; }
  /// The mean number of active senders.
  double expected() const;

  /// Sums the ratios of the paths of each choice. The list has whole senders.
  void pool(DeviceList devices, Eigen::VectorXd& llr) const;
  /// Raises the ratios of a sender's choices so that each has at least the weight
  /// (its ratio / the best) ^ `sharpness` beside the best.
  void blur(double* llr, double sharpness) const;
  /// Returns the ratio of a sender, from those of its columns. Unless `weight` is null, it writes
  /// the probability that each column is in use if the sender is active; it may be `llr` itself.
  double sender_llr(const double* llr, double* weight = nullptr) const {
    if (layout_.choices > 1) return weigh_choices(llr, weight);
    const double own = *llr;
    if (weight) std::fill_n(weight, layout_.paths, 1.0);
    return own;
  }

  /// That the column's sender is active, given the sender's ratio.
  double probability(Id device, double llr) const {
    return 1 / (1 + std::exp(-llr - log_odds_[device]));
  }
  /// The same for a tile.
  template <class Real>
  void probabilities(const Algebra<Real>& algebra, DeviceList devices, const PerTile<Real>& llr,
                     PerTile<Real>& probability) const {
    std::ranges::transform(devices, probability.begin(), [&](Id n) { return log_odds_[n]; });
    algebra.posterior(std::ssize(devices), llr.data(), probability.data(), probability.data());
  }
  /// That each of all columns is in use. The arrays are padded for the kernels, and may be one.
  void probabilities(const Algebra<double>& algebra, const Eigen::VectorXd& llr,
                     Eigen::VectorXd& probability) const;

  /// The nats by which these columns' probabilities depart from the prior. Senders with up to
  /// `least` are taken for silent.
  double information(DeviceSpan devices, const Eigen::VectorXd& probability,
                     double least = tuning::least_reported) const;
  /// That of all columns.
  double information(const Eigen::VectorXd& probability,
                     double least = tuning::least_reported) const {
    return information({0, Id(activity_.size())}, probability, least);
  }

 private:
  double weigh_choices(const double* llr, double* weight) const;

  Layout layout_;
  std::vector<GroupActivity> groups_;
  Eigen::VectorXd activity_, log_odds_;
};

}  // namespace grantfree::receiver
