#include "theory/gain_sweep.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "numerics/chebyshev.hpp"

namespace grantfree {

GainSweep::GainSweep(const Vector<double>& gains, double tolerance)
    : gains_(gains), logs_(gains.array().log()), tolerance_(tolerance), order_(gains.size()) {
  std::iota(order_.begin(), order_.end(), 0);
}

Vector<double> GainSweep::operator()(const Function& function) {
  Vector<double> values(gains_.size());
  fill(function, order_, values);
  return values;
}

Vector<double> GainSweep::from_logs(const Function& function) {
  // The floor is below every double, and keeps a ratio of zero smooth.
  const Vector<double> logs =
      (*this)([&](double gain) { return std::max(function(gain), -800.0); });
  return logs.unaryExpr([](double value) { return std::exp(std::min(value, 0.0)); });
}

void GainSweep::fill(const Function& function, std::span<Index> devices,
                     Vector<double>& values) const {
  double low = std::numeric_limits<double>::infinity(), high = -low;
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
  // No fit is tried on a range too wide for it: 2 nats at 1e-10, and 5 at 1e-4.
  if (high - low < -20 / std::log10(tolerance_)) {
    const Chebyshev<1> fit([&](double x) { return function(std::exp(x)); }, low, high);
    if (fit.error() < tolerance_ * (1 + 1e-4 * std::abs(fit(low)[0]))) {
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

}  // namespace grantfree
