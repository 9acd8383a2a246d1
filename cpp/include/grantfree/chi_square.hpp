#pragma once

#include "grantfree/types.hpp"

namespace grantfree {

/// The law of the sum of weights[i] * chi-square(dof[i]), with the methods of scipy.stats.
/// The smaller tail is right to about 1e-11 relative, however small it is.
class GRANTFREE_API GeneralizedChiSquare {
 public:
  /// Weights and degrees of freedom are positive; `dof` has one value for all weights, or one each.
  GeneralizedChiSquare(const Vector<double>& weights, const Vector<double>& dof);
  explicit GeneralizedChiSquare(const Vector<double>& weights, double dof = 2)
      : GeneralizedChiSquare(weights, Vector<double>::Constant(1, dof).eval()) {}

  double cdf(double x) const;
  double sf(double x) const;
  double pdf(double x) const;
  double logcdf(double x) const;
  double logsf(double x) const;
  double logpdf(double x) const;

  /// The inverses of cdf and sf, for a probability in [0, 1].
  double ppf(double probability) const;
  double isf(double probability) const;

  /// The mean at order 1, the variance at order 2. Orders go up to 170.
  double cumulant(int order) const;
  /// E[Q^order].
  double moment(int order) const;

 private:
  Vector<double> scales_, shapes_;
};

}  // namespace grantfree
