#pragma once

#include <cmath>
#include <numbers>

#include "grantfree/types.hpp"

namespace grantfree {

/// a * b without the checks for infinities that the standard operator pays for.
inline Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

/// a / b, likewise.
inline Complex over(Complex a, Complex b) { return times(a, std::conj(b)) * (1 / std::norm(b)); }

/// exp(z), likewise.
inline Complex exponential(Complex z) { return std::polar(std::exp(z.real()), z.imag()); }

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

/// The trapezoid rule along z(t) = width (i sinh t + bend (cosh t - 1)) for t > 0. The caller
/// counts the node at t = 0, where z = 0 and z' = i width, by half.
struct Hyperbola {
  /// Each level halves the step, which squares the error.
  static constexpr int levels = 7;
  static double step(int level) { return std::ldexp(0.2, -level); }

  /// Calls add(z, z' / width) at the nodes that `level` adds, until it returns a negligible term.
  template <class Add>
  void refine(int level, const Add& add) const {
    const double growth = std::exp(step(level == 0 ? 0 : level - 1));
    for (double e = std::exp(step(level)); e < 1e100;) {
      const double sinh = (e - 1 / e) / 2, cosh = (e + 1 / e) / 2;
      const Complex term =
          add(width * Complex(bend * (cosh - 1), sinh), Complex(bend * sinh, cosh));
      if (!(std::norm(term) > 1e-24)) return;
      e *= growth;
    }
  }

  double width, bend;
};

}  // namespace grantfree
