#include <algorithm>
#include <cmath>

#include "grantfree/monitor.hpp"
#include "numerics/roots.hpp"
#include "theory/cohort_rates.hpp"
#include "theory/cohorts.hpp"

namespace grantfree {
namespace {

/// Joins one function's values over a group's cohorts. Each has one value for each of its gains.
template <class Function>
Vector<double> joined(const GroupPrediction& group, Function function) {
  if (group.members.empty()) return function(group);
  Vector<double> values(group.devices);
  for (Index n = 0; n < group.devices; ++n) values[n] = function(group.members[n])[0];
  return values;
}

template <class... Arguments>
Vector<double> rates(const GroupPrediction& group,
                     Vector<double> (CohortRates::*rate)(Arguments...), Arguments... arguments) {
  return joined(group, [&](const GroupPrediction& cohort) {
    return (CohortRates(cohort, cohort.gain).*rate)(arguments...);
  });
}

/// The mean over the devices that are active, or over those that are silent.
template <class... Arguments>
double mean_rate(const GroupPrediction& group, bool active,
                 Vector<double> (CohortRates::*rate)(Arguments...), Arguments... arguments) {
  double total = 0, weights = 0, plain = 0;
  for (const GroupPrediction& cohort : cohorts_of(group)) {
    const auto& [gain, devices] = cohort.gain_counts;
    const Vector<double> values = (CohortRates(cohort, gain).*rate)(arguments...);
    const double mean = (devices.array() * values.array()).sum() / devices.sum();
    if (group.members.empty()) return mean;
    const double weight = active ? cohort.activity : 1 - cohort.activity;
    total += weight * mean;
    weights += weight;
    plain += mean;
  }
  return weights > 0 ? total / weights : plain / group.devices;
}

Vector<double> per_device(const Vector<double>& values, Index devices) {
  return values.replicate(devices / values.size(), 1);
}

Vector<double> errors(const GroupPrediction& group, double GroupPrediction::* error) {
  const auto of_cohort = [&](const GroupPrediction& cohort) -> Vector<double> {
    if (cohort.gain.size() == 1) return Vector<double>::Constant(1, cohort.*error);
    GroupPrediction one = cohort.device(0);
    return GainSweep(cohort.gain, tolerance_of(cohort)).from_logs([&](double own) {
      one.gain[0] = own;
      return std::log(one.device(0).*error);
    });
  };
  return per_device(joined(group, of_cohort), group.devices);
}

}  // namespace

double GroupPrediction::missed_detection(Threshold threshold) const {
  return mean_rate(*this, true, &CohortRates::missed_detection, threshold);
}

double GroupPrediction::false_alarm(Threshold threshold) const {
  return mean_rate(*this, false, &CohortRates::false_alarm, threshold);
}

double GroupPrediction::missed_detection_at(double false_alarm) const {
  return mean_rate(*this, true, &CohortRates::missed_detection_at, false_alarm);
}

double GroupPrediction::wrong_choice() const {
  return choices == 1 ? 0 : mean_rate(*this, true, &CohortRates::wrong_choice);
}

double GroupPrediction::least_error_threshold() const {
  return std::log1p(-assumed_activity) - std::log(assumed_activity);
}

double GroupPrediction::threshold_for(double target) const {
  // It lies between the thresholds at which each effective gain by itself meets the target.
  double low = std::numeric_limits<double>::infinity(), high = -low, least = low;
  for (const GroupPrediction& cohort : cohorts_of(*this)) {
    const Vector<double> own = CohortRates(cohort, cohort.gain_counts.gain).own_thresholds(target);
    low = std::min(low, own.minCoeff());
    high = std::max(high, own.maxCoeff());
    least = std::min(least, own.cwiseAbs().minCoeff());
  }
  if (low == high || target == 1) return low;
  if (target == 0) return high;
  // Weak devices put structure near zero on a far finer scale than strong ones put elsewhere.
  const double scale = std::max(least, 1e-30), tolerance = tolerance_of(cohorts_of(*this)[0]);
  const auto excess = [&](double x) {
    return std::log(false_alarm(scale * std::sinh(x)) / target);
  };
  const auto sample = [&](double threshold) {
    const double x = std::asinh(threshold / scale);
    return Sample{x, excess(x)};
  };
  const Sample a = sample(low), b = sample(high);
  if (!(a.value > 0)) return low;
  if (!(b.value < 0)) return high;
  const double resolution = tolerance / 1000;
  double x = bracketed_root(excess, a, b, resolution);
  // Devices of zero gain make the rate jump, and the target is an upper bound.
  if (excess(x) > 100 * tolerance) x += 2 * resolution;
  return scale * std::sinh(x);
}

Roc GroupPrediction::roc(const Vector<double>& false_alarms) const {
  Roc curve{false_alarms, false_alarms, false_alarms};
  for (Index i = 0; i < false_alarms.size(); ++i) {
    curve.threshold[i] = threshold_for(false_alarms[i]);
    curve.false_alarm[i] = false_alarm(curve.threshold[i]);
    curve.missed_detection[i] = missed_detection(curve.threshold[i]);
    Monitor::report((i + 1.0) / false_alarms.size());
  }
  return curve;
}

Vector<double> GroupPrediction::missed_detection_per_device(Threshold threshold) const {
  return per_device(rates(*this, &CohortRates::missed_detection, threshold), devices);
}

Vector<double> GroupPrediction::false_alarm_per_device(Threshold threshold) const {
  return per_device(rates(*this, &CohortRates::false_alarm, threshold), devices);
}

Vector<double> GroupPrediction::wrong_choice_per_device() const {
  return per_device(rates(*this, &CohortRates::wrong_choice), devices);
}

Vector<double> GroupPrediction::threshold_per_device(double false_alarm) const {
  const auto thresholds = [&](const GroupPrediction& cohort) {
    GroupPrediction one = cohort.device(0);
    return GainSweep(cohort.gain, tolerance_of(cohort))([&](double own) {
      one.gain_counts.gain[0] = own;
      return one.threshold_for(false_alarm);
    });
  };
  return per_device(joined(*this, thresholds), devices);
}

Vector<double> GroupPrediction::nmse_per_device() const {
  return errors(*this, &GroupPrediction::nmse);
}

Vector<double> GroupPrediction::channel_nmse_per_device() const {
  return errors(*this, &GroupPrediction::channel_nmse);
}

Vector<double> GroupPrediction::activity_per_device() const {
  const auto own = [](const GroupPrediction& cohort) -> Vector<double> {
    return Vector<double>::Constant(1, cohort.activity);
  };
  return per_device(joined(*this, own), devices);
}

}  // namespace grantfree
