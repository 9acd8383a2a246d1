#pragma once

#include <span>

namespace grantfree {

/// Q = sum of weights[i] * Gamma(shapes[i]), the law of every detection statistic. With the mode
/// SNRs lambda of a device, L + sum log(1 + lambda) has the weights lambda when it is active and
/// lambda / (1 + lambda) when it is silent; a mode's shape is its multiplicity.
///
/// The functions below allocate nothing and keep about 1e-11 relative in the smaller tail.
struct GammaSum {
  std::span<const double> weights;  ///< At least 0.
  std::span<const double> shapes;   ///< Positive: one for all weights, or one each.

  double shape(std::size_t i) const { return shapes[shapes.size() == 1 ? 0 : i]; }
};

/// Natural logs of P(Q <= x), P(Q > x) and the density.
struct LogLaw {
  double cdf, sf, pdf;
};

/// Throws std::runtime_error rather than lose digits, which takes a shape below about 1e-6 on
/// the largest weight beside ordinary shapes on others.
LogLaw log_law(const GammaSum& sum, double x);

/// The x with P(Q <= x) = probability.
double lower_quantile(const GammaSum& sum, double probability);
/// The x with P(Q > x) = probability.
double upper_quantile(const GammaSum& sum, double probability);

}  // namespace grantfree
