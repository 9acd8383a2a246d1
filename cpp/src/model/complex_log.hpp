#pragma once

#include <cmath>
#include <numbers>

#include "grantfree/types.hpp"

namespace grantfree {

/// a * b without the checks for infinities that the standard operator pays for.
inline Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

/// Sums power * log(1 + z) over many z in the upper half plane. It multiplies the factors and takes
/// a logarithm only when the power changes or the product is about to leave its range or branch.
class LogProduct {
 public:
  void add(Complex z, double power) {
    if (power != power_) flush();
    power_ = power;
    excess_ += z + times(excess_, z);
    const double size = std::norm(1.0 + excess_);
    if (excess_.imag() < 0 || size > 1e100 || size < 0.25) flush();
  }

  Complex total() {
    flush();
    return total_;
  }

 private:
  void flush() {
    if (excess_ == 0.0) return;
    const double x = excess_.real(), y = excess_.imag();
    const double angle = std::atan2(y, 1 + x) + (y < 0 ? 2 * std::numbers::pi : 0);
    total_ += power_ * Complex(std::log1p(x * (2 + x) + y * y) / 2, angle);
    excess_ = 0;
  }

  Complex excess_, total_;  // The pending product is 1 + excess_, which keeps small factors exact.
  double power_ = 0;
};

}  // namespace grantfree
