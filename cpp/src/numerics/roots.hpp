#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

namespace grantfree {

/// A function's value and derivative at one point, and how small a value counts as zero there.
struct Tangent {
  double value, slope, tolerance;
};

/// The root of a rising function in [low, high], by Newton's steps that fall back on bisection.
template <class Function>
double newton_root(const Function& function, double low, double high, double x) {
  x = std::clamp(x, low, high);
  for (int iteration = 0; iteration < 200; ++iteration) {
    const Tangent at = function(x);
    const double next = x - at.value / at.slope;
    if (std::abs(at.value) <= at.tolerance) return next >= low && next <= high ? next : x;
    (at.value > 0 ? high : low) = x;
    const bool trusted = next > low && next < high && (iteration < 20 || iteration % 2 == 0);
    x = trusted ? next : (low + high) / 2;
    if (x == low || x == high) break;
  }
  return x;
}

/// A function's value at one point.
struct Sample {
  double x, value;
};

/// A root between two samples of opposite sign, to within `tolerance` in x (Chandrupatla's method).
template <class Function>
double bracketed_root(const Function& function, Sample a, Sample b, double tolerance) {
  double share = a.value / (a.value - b.value);
  if (!std::isfinite(a.value - b.value) || !std::isfinite(share)) share = 0.5;
  while (a.value != 0 && b.value != 0 && std::abs(b.x - a.x) > tolerance) {
    const double margin = tolerance / 2 / std::abs(b.x - a.x);
    const double x = a.x + std::clamp(share, margin, 1 - margin) * (b.x - a.x);
    if (x == a.x || x == b.x) break;
    const Sample fresh{x, function(x)};
    if ((fresh.value > 0) != (a.value > 0)) std::swap(a, b);
    const Sample c = std::exchange(a, fresh);
    const double xi = (a.x - b.x) / (c.x - b.x), phi = (a.value - b.value) / (c.value - b.value);
    const bool smooth = phi * phi < xi && (1 - phi) * (1 - phi) < 1 - xi;
    share = smooth ? a.value / (b.value - a.value) * c.value / (b.value - c.value) +
                         (c.x - a.x) / (b.x - a.x) * a.value / (c.value - a.value) * b.value /
                             (c.value - b.value)
                   : 0.5;
  }
  return std::abs(a.value) < std::abs(b.value) ? a.x : b.x;
}

}  // namespace grantfree
