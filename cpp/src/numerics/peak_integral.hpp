#pragma once

#include <cmath>
#include <stdexcept>
#include <utility>

namespace grantfree {

/// The log of the integral of exp(function) over the real line, to a relative `tolerance`. The
/// function is smooth, finite at `start`, and has one peak of about this width.
template <class Function>
double log_peak_integral(const Function& function, double start, double width, double tolerance) {
  const double depth = std::log(tolerance / 100);
  // The trapezoid rule on the points x + k step, as far as they matter on each side of the peak.
  // It moves `start` to the highest of them.
  const auto trapezoid = [&](double x, double step) {
    double peak = function(x), sum = 1;  // The sum is in units of exp(peak).
    for (const double stride : {step, -step}) {
      for (int k = 1;; ++k) {
        const double at = x + k * stride, value = function(at);
        if (!(value > peak + depth)) break;
        if (value > peak) sum *= std::exp(std::exchange(peak, value) - value), start = at;
        sum += std::exp(value - peak);
      }
    }
    return peak + std::log(sum * step);
  };
  constexpr int most_halvings = 10;
  double total = trapezoid(start, width);
  for (int halving = 0; halving < most_halvings; ++halving, width /= 2) {
    const double change = trapezoid(start + width / 2, width) - total;
    total += std::log1p(std::expm1(change) / 2);
    // Halving the step squares the error.
    if (std::abs(change) < std::sqrt(tolerance) / 10) return total;
  }
  throw std::runtime_error("an integral over one peak did not converge");
}

}  // namespace grantfree
