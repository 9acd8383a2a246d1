#include <algorithm>
#include <cmath>
#include <limits>

#include "grantfree/monitor.hpp"
#include "grantfree/prediction.hpp"
#include "numerics/gamma_sum.hpp"
#include "numerics/roots.hpp"
#include "theory/arguments.hpp"
#include "theory/gain_sweep.hpp"

namespace grantfree {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The relative error of a rate. A finite cell's is far below the error of its approximations.
double tolerance_of(const GroupPrediction& group) {
  return group.snr_law.probability.size() == 1 ? 1e-10 : 1e-4;
}

/// The laws of a device's log-likelihood ratio, as functions of its gain.
class Statistic {
 public:
  explicit Statistic(const GroupPrediction& group) : group_(group) {}

  double log_missed_detection(double gain, double threshold) {
    const GammaSum sum = law(gain, true);
    return log_law(sum, threshold + offset_).cdf;
  }

  double log_false_alarm(double gain, double threshold) {
    const GammaSum sum = law(gain, false);
    return log_law(sum, threshold + offset_).sf;
  }

  double threshold(double gain, double false_alarm) {
    const double quantile = upper_quantile(law(gain, false), false_alarm);
    return quantile - offset_;
  }

 private:
  GammaSum law(double gain, bool active) {
    Monitor::poll();
    weights_ = gain * group_.snr_law.snr;
    offset_ = (group_.multiplicity.array() * weights_.array().log1p()).sum();
    if (!active) weights_.array() /= 1 + weights_.array();
    return {span_of(weights_), span_of(group_.multiplicity)};
  }

  const GroupPrediction& group_;
  Vector<double> weights_;
  double offset_ = 0;
};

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
  const Vector<double>& probability_;
  Vector<double> values_, positions_;
};

/// One value for each of these gains, in a group.
class Rates {
 public:
  explicit Rates(const GroupPrediction& group) : Rates(group, group.gain) {}
  Rates(const GroupPrediction& group, const Vector<double>& gains)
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
    return gains_.mean(sweep_.from_logs([&](double gain) {
      return statistic_.log_missed_detection(gain, statistic_.threshold(gain, false_alarm));
    }));
  }

  /// Lies between the thresholds at which each effective gain by itself meets the target.
  double common_threshold(double target) {
    require_within("false_alarm", target, 0, 1);
    const Vector<double> own = sweep_([&](double gain) { return statistic_.threshold(gain, target); });
    const double low = own.minCoeff(), high = own.maxCoeff();
    if (low == high || target == 1) return low;
    if (target == 0) return high;
    // Weak devices put structure near zero on a far finer scale than strong ones put elsewhere.
    const double scale = std::max(own.cwiseAbs().minCoeff(), 1e-30);
    const auto excess = [&](double x) {
      return std::log(false_alarm(scale * std::sinh(x)).mean() / target);
    };
    const auto sample = [&](double threshold) {
      const double x = std::asinh(threshold / scale);
      return Sample{x, excess(x)};
    };
    const Sample a = sample(low), b = sample(high);
    if (!(a.value > 0)) return low;
    if (!(b.value < 0)) return high;
    const double resolution = tolerance_ / 1000;
    double x = bracketed_root(excess, a, b, resolution);
    // Devices of zero gain make the rate jump, and the target is an upper bound.
    if (excess(x) > 100 * tolerance_) x += 2 * resolution;
    return scale * std::sinh(x);
  }

 private:
  Vector<double> probabilities(double (Statistic::*log_rate)(double, double),
                               GroupPrediction::Threshold given) {
    const double threshold = given.value_or(least_error_);
    require(!std::isnan(threshold), "threshold is nan; expected a number");
    return gains_.mean(sweep_.from_logs([&](double gain) { return (statistic_.*log_rate)(gain, threshold); }));
  }

  double least_error_, tolerance_;
  Statistic statistic_;
  EffectiveGains gains_;
  GainSweep sweep_;
};

Vector<double> per_device(const Vector<double>& values, Index devices) {
  return values.replicate(devices / values.size(), 1);
}

}  // namespace

double GroupPrediction::missed_detection(Threshold threshold) const {
  return Rates(*this).missed_detection(threshold).mean();
}

double GroupPrediction::false_alarm(Threshold threshold) const {
  return Rates(*this).false_alarm(threshold).mean();
}

double GroupPrediction::least_error_threshold() const {
  return std::log1p(-assumed_activity) - std::log(assumed_activity);
}

double GroupPrediction::threshold_for(double false_alarm) const {
  return Rates(*this).common_threshold(false_alarm);
}

double GroupPrediction::missed_detection_at(double false_alarm) const {
  return Rates(*this).missed_detection_at(false_alarm).mean();
}

Vector<double> GroupPrediction::nmse_per_device() const {
  GroupPrediction one = device(0);
  const auto log_nmse = [&](double own) {
    one.gain[0] = own;
    return std::log(one.device(0).nmse);
  };
  return per_device(GainSweep(gain, tolerance_of(*this)).from_logs(log_nmse), devices);
}

Roc GroupPrediction::roc(const Vector<double>& false_alarms) const {
  Rates rates(*this);
  Roc curve{false_alarms, false_alarms, false_alarms};
  for (Index i = 0; i < false_alarms.size(); ++i) {
    curve.threshold[i] = rates.common_threshold(false_alarms[i]);
    curve.false_alarm[i] = rates.false_alarm(curve.threshold[i]).mean();
    curve.missed_detection[i] = rates.missed_detection(curve.threshold[i]).mean();
  }
  return curve;
}

Vector<double> GroupPrediction::missed_detection_per_device(Threshold threshold) const {
  return per_device(Rates(*this).missed_detection(threshold), devices);
}

Vector<double> GroupPrediction::false_alarm_per_device(Threshold threshold) const {
  return per_device(Rates(*this).false_alarm(threshold), devices);
}

Vector<double> GroupPrediction::threshold_per_device(double false_alarm) const {
  const auto threshold = [&](double own) {
    return Rates(*this, Vector<double>::Constant(1, own)).common_threshold(false_alarm);
  };
  return per_device(GainSweep(gain, tolerance_of(*this))(threshold), devices);
}

}  // namespace grantfree
