#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>

#include "grantfree/monitor.hpp"
#include "grantfree/prediction.hpp"
#include "numerics/chebyshev.hpp"
#include "numerics/gamma_sum.hpp"
#include "numerics/roots.hpp"
#include "theory/arguments.hpp"

namespace grantfree {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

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
    weights_ = gain * group_.snr;
    offset_ = (group_.multiplicity.array() * weights_.array().log1p()).sum();
    if (!active) weights_.array() /= 1 + weights_.array();
    return {span_of(weights_), span_of(group_.multiplicity)};
  }

  const GroupPrediction& group_;
  Vector<double> weights_;
  double offset_ = 0;
};

/// Evaluates costly functions at many gains, by polynomials in the log gain wherever they are right
/// to 1e-10 and one by one elsewhere.
class GainSweep {
 public:
  explicit GainSweep(const Vector<double>& gains)
      : gains_(gains), logs_(gains.array().log()), order_(gains.size()) {
    std::iota(order_.begin(), order_.end(), 0);
  }

  using Function = std::function<double(double)>;

  Vector<double> operator()(const Function& function) {
    Vector<double> values(gains_.size());
    fill(function, order_, values);
    return values;
  }

  /// For a function that gives the log of a ratio of at most 1.
  Vector<double> from_logs(const Function& function) {
    // The floor is below every double, and keeps a ratio of zero smooth.
    const Vector<double> logs =
        (*this)([&](double gain) { return std::max(function(gain), -800.0); });
    return logs.unaryExpr([](double value) { return std::exp(std::min(value, 0.0)); });
  }

 private:
  void fill(const Function& function, std::span<Index> devices, Vector<double>& values) const {
    double low = infinity, high = -infinity;
    for (const Index n : devices) low = std::min(low, logs_[n]), high = std::max(high, logs_[n]);
    if (low == high) {
      const double value = function(gains_[devices[0]]);
      for (const Index n : devices) values[n] = value;
      return;
    }
    if (devices.size() <= 32) {
      for (const Index n : devices) values[n] = function(gains_[n]);
      return;
    }
    if (high - low < 2) {
      const Chebyshev<1> fit([&](double x) { return function(std::exp(x)); }, low, high);
      if (fit.error() < 1e-10 + 1e-14 * std::abs(fit(low)[0])) {
        for (const Index n : devices) values[n] = fit(logs_[n])[0];
        return;
      }
    }
    const double middle = std::min((low + high) / 2, std::nextafter(high, low));
    const auto below = [&](Index n) { return logs_[n] <= middle; };
    const auto lower = std::partition(devices.begin(), devices.end(), below) - devices.begin();
    fill(function, devices.first(lower), values);
    fill(function, devices.subspan(lower), values);
  }

  const Vector<double>& gains_;
  Vector<double> logs_;
  std::vector<Index> order_;
};

/// One value for each of a group's gains.
class Rates {
 public:
  explicit Rates(const GroupPrediction& group)
      : least_error_(group.least_error_threshold()), statistic_(group), sweep_(group.gain) {}

  Vector<double> missed_detection(GroupPrediction::Threshold threshold) {
    return probabilities(&Statistic::log_missed_detection, threshold);
  }

  Vector<double> false_alarm(GroupPrediction::Threshold threshold) {
    return probabilities(&Statistic::log_false_alarm, threshold);
  }

  Vector<double> thresholds(double false_alarm) {
    require_within("false_alarm", false_alarm, 0, 1);
    return sweep_([&](double gain) { return statistic_.threshold(gain, false_alarm); });
  }

  Vector<double> missed_detection_at(double false_alarm) {
    require_within("false_alarm", false_alarm, 0, 1);
    return sweep_.from_logs([&](double gain) {
      return statistic_.log_missed_detection(gain, statistic_.threshold(gain, false_alarm));
    });
  }

  /// Lies between the thresholds at which each device by itself meets the target.
  double common_threshold(double target) {
    const Vector<double> own = thresholds(target);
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
    double x = bracketed_root(excess, a, b, 1e-13);
    // Devices of zero gain make the rate jump, and the target is an upper bound.
    if (excess(x) > 1e-8) x += 2e-13;
    return scale * std::sinh(x);
  }

 private:
  Vector<double> probabilities(double (Statistic::*log_rate)(double, double),
                               GroupPrediction::Threshold given) {
    const double threshold = given.value_or(least_error_);
    require(!std::isnan(threshold), "threshold is nan; expected a number");
    return sweep_.from_logs([&](double gain) { return (statistic_.*log_rate)(gain, threshold); });
  }

  double least_error_;
  Statistic statistic_;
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
  return std::log1p(-activity) - std::log(activity);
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
  return per_device(GainSweep(gain).from_logs(log_nmse), devices);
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
  return per_device(Rates(*this).thresholds(false_alarm), devices);
}

}  // namespace grantfree
