#pragma once

#include <Eigen/Core>
#include <cmath>
#include <numbers>
#include <utility>

namespace grantfree {

/// The polynomials of degree 15 that meet `Count` functions at the Chebyshev points of an interval.
template <int Count>
class Chebyshev {
 public:
  static constexpr int size = 16;
  using Values = Eigen::Array<double, Count, 1>;

  template <class Function>
  Chebyshev(const Function& function, double low, double high)
      : centre_((low + high) / 2), scale_(2 / (high - low)) {
    for (int node = 0; node < size; ++node) {
      const double t = std::cos(std::numbers::pi * (node + 0.5) / size);
      const Values values = Values(function(centre_ + t / scale_)) * (2.0 / size);
      double previous = t, polynomial = 1;
      for (auto coefficient : coefficients_.colwise()) {
        coefficient += polynomial * values;
        previous = std::exchange(polynomial, 2 * t * polynomial - previous);
      }
    }
  }

  /// Clenshaw's recurrence.
  Values operator()(double x) const {
    const double t = (x - centre_) * scale_;
    Values current = Values::Zero(), later = current;
    for (int degree = size - 1; degree > 0; --degree) {
      later = coefficients_.col(degree) - later + 2 * t * current;
      current.swap(later);
    }
    return coefficients_.col(0) / 2 - later + t * current;
  }

  /// An estimate; not finite if a function was not.
  double error() const { return coefficients_.template rightCols<2>().abs().sum(); }

 private:
  double centre_, scale_;
  Eigen::Array<double, Count, size> coefficients_ = Eigen::Array<double, Count, size>::Zero();
};

}  // namespace grantfree
