#pragma once

#include <cmath>
#include <limits>

#include "grantfree/prediction.hpp"
#include "theory/arguments.hpp"
#include "theory/gain_sweep.hpp"
#include "theory/statistic.hpp"

namespace grantfree {

/// The relative error of a rate. A finite cell's is far below the error of its approximations.
inline double tolerance_of(const GroupPrediction& group) {
  return group.snr_law.probability.size() == 1 ? 1e-10 : 1e-4;
}

/// The gains that devices have in effect, once the factor of an SnrLaw has scaled theirs. A
/// function's values at these give its mean for each device.
class EffectiveGains {
 public:
  EffectiveGains(const Vector<double>& gains, const Vector<double>& probability)
      : probability_(probability), values_(gains) {
    if (probability.size() == 1 || gains.maxCoeff() == 0) return;
    // A grid with the law's step, and zero at its end.
    const double least = (gains.array() > 0).select(gains, infinity).minCoeff();
    positions_ = (gains.array() / least).log() / SnrLaw::step;
    const Index size = static_cast<Index>(positions_.maxCoeff()) + 1 + probability.size();
    const auto steps = Eigen::ArrayXd::LinSpaced(size + 1, 0, size * SnrLaw::step);
    values_ = (std::log(least) + steps).exp();
    values_[size] = gains.minCoeff() > 0 ? least : 0;
  }

  const Vector<double>& values() const { return values_; }

  Vector<double> mean(const Vector<double>& function) const {
    if (positions_.size() == 0) return function;
    Vector<double> means(function.size() - probability_.size());
    for (Index i = 0; i < means.size(); ++i) {
      means[i] = std::min(probability_.dot(function.segment(i, probability_.size())), 1.0);
    }
    return positions_.unaryExpr([&](double position) {
      if (position == -infinity) return function[function.size() - 1];
      const auto below = static_cast<Index>(position);
      return std::lerp(means[below], means[below + 1], position - below);
    });
  }

 private:
  static constexpr double infinity = std::numeric_limits<double>::infinity();

  const Vector<double>& probability_;
  Vector<double> values_, positions_;
};

/// One value for each of these gains, in a cohort.
class CohortRates {
 public:
  CohortRates(const GroupPrediction& group, const Vector<double>& gains)
      : least_error_(group.least_error_threshold()),
        tolerance_(tolerance_of(group)),
        statistic_(group),
        gains_(gains, group.snr_law.probability),
        sweep_(gains_.values(), tolerance_) {}

  Vector<double> missed_detection(GroupPrediction::Threshold threshold) {
    return probabilities(&Statistic::log_missed_detection, threshold);
  }

  Vector<double> false_alarm(GroupPrediction::Threshold threshold) {
    return probabilities(&Statistic::log_false_alarm, threshold);
  }

  /// A Receiver sets each threshold from the SNR that the device has in that slot.
  Vector<double> missed_detection_at(double false_alarm) {
    require_within("false_alarm", false_alarm, 0, 1);
    return gains_.mean(sweep_.from_logs(
        [&](double gain) { return statistic_.log_missed_detection_at(gain, false_alarm); }));
  }

  Vector<double> wrong_choice() {
    return gains_.mean(sweep_.from_logs(
        [&](double gain) { return statistic_.log_wrong_choice(gain, tolerance_); }));
  }

  /// Those at which each effective gain by itself has this rate.
  Vector<double> own_thresholds(double false_alarm) {
    require_within("false_alarm", false_alarm, 0, 1);
    return sweep_([&](double gain) { return statistic_.threshold(gain, false_alarm); });
  }

 private:
  Vector<double> probabilities(double (Statistic::*log_rate)(double, double),
                               GroupPrediction::Threshold given) {
    const double threshold = given.value_or(least_error_);
    require(!std::isnan(threshold), "threshold is nan; expected a number");
    return gains_.mean(
        sweep_.from_logs([&](double gain) { return (statistic_.*log_rate)(gain, threshold); }));
  }

  double least_error_, tolerance_;
  Statistic statistic_;
  EffectiveGains gains_;
  GainSweep sweep_;
};

}  // namespace grantfree
