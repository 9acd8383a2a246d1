#pragma once

#include "grantfree/pilots.hpp"
#include "numerics/trigonometric_sum.hpp"
#include "receiver/devices.hpp"

namespace grantfree::receiver {

/// Computes Fourier pilots as they are needed.
class FourierPilots {
 public:
  explicit FourierPilots(pilots::Fourier stated);

  const pilots::Fourier& stated() const { return stated_; }

  template <class Real>
  void copy(Index device, std::complex<Real>* to) const {
    for (const Index row : stated_.rows) {
      const Index turn = row * device % stated_.devices;
      const Complex a = coarse_[turn / table_size], b = fine_[turn % table_size];
      *to++ = {Real(a.real() * b.real() - a.imag() * b.imag()),
               Real(a.real() * b.imag() + a.imag() * b.real())};
    }
  }

  /// Writes f^H A f for every pilot f, from the upper triangle of a Hermitian A. That is the sum of
  /// A[s][t] exp(2 pi i (rows[s] - rows[t]) n / devices) / T, so it takes one transform.
  template <class Real>
  void quadratic_forms(const Panel<Real>& matrix, TrigonometricSum& sum, float* values) const {
    const std::vector<Index>& rows = stated_.rows;
    const Real scale = Real(2) / Real(rows.size());
    sum.add(0, float(scale / 2 * matrix.matrix().trace().real()));
    for (Index s = 0; s < std::ssize(rows); ++s) {
      for (Index t = s + 1; t < std::ssize(rows); ++t) {
        sum.add(rows[s] - rows[t], std::complex<float>(scale * matrix[s][t]));
      }
    }
    sum.evaluate(values);
  }

  /// See Likeness.
  bool coherent() const;

 private:
  /// A phase is the product of entries of two tables, which stay in the cache.
  static constexpr Index table_size = 1024;

  pilots::Fourier stated_;
  std::vector<Complex> coarse_, fine_;
};

}  // namespace grantfree::receiver
