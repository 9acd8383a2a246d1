#include "numerics/eigensolver.hpp"

#include <algorithm>
#include <limits>

#include "numerics/contour.hpp"

namespace grantfree {

Eigensolver::Eigensolver(Index size)
    : reduced_(size, size),
      tridiagonal_(size),
      values_(size),
      subdiagonal_(size - 1),
      coefficients_(size),
      update_(size),
      vectors_(size, size) {}

void Eigensolver::reduce() {
  const Index size = values_.size();
  for (Index k = 0; k + 1 < size; ++k) {
    const Index length = size - k - 1;
    auto v = reduced_.col(k).tail(length);
    v.makeHouseholderInPlace(coefficients_[k], subdiagonal_[k]);
    v[0] = 1;
    // Reflecting the rest from both sides subtracts v w^H + w v^H from it.
    const Complex h = std::conj(coefficients_[k]);
    auto rest = reduced_.bottomRightCorner(length, length).selfadjointView<Eigen::Lower>();
    auto w = update_.head(length);
    w.noalias() = rest * (h * v);
    w -= 0.5 * h * w.dot(v) * v;
    rest.rankUpdate(v, w, Complex(-1));
  }
}

void Eigensolver::compute(const Input& hermitian) {
  const Index size = values_.size();
  double scale = std::numeric_limits<double>::min();
  for (Index i = 0; i < size; ++i) {
    const auto lower = hermitian.row(i).head(i + 1);
    scale =
        std::max({scale, lower.real().cwiseAbs().maxCoeff(), lower.imag().cwiseAbs().maxCoeff()});
  }
  reduced_ = hermitian * (1 / scale);
  reduce();
  // Eigen's deflation test can be met only if no eigenvalue is above 1. This is Gershgorin's bound.
  values_ = reduced_.diagonal().real();
  const double bound =
      1 + values_.lpNorm<Eigen::Infinity>() + 2 * subdiagonal_.lpNorm<Eigen::Infinity>();
  values_ /= bound;
  subdiagonal_ /= bound;
  tridiagonal_.computeFromTridiagonal(values_, subdiagonal_);
  values_ = scale * bound * tridiagonal_.eigenvalues().reverse();
  if (tridiagonal_.info() != Eigen::Success) {
    values_.setConstant(std::numeric_limits<double>::quiet_NaN());
  }
  vectors_ = tridiagonal_.eigenvectors().rowwise().reverse();

  // Undo the reflections that made the matrix tridiagonal.
  for (Index k = size - 2; k >= 0; --k) {
    const Index length = size - k - 1;
    const auto v = reduced_.col(k).tail(length);
    const Complex h = std::conj(coefficients_[k]);
    for (Index j = 0; j < size; ++j) {
      Complex* column = &vectors_(k + 1, j);
      Complex overlap = 0;
      for (Index i = 0; i < length; ++i) overlap += times(std::conj(v[i]), column[i]);
      overlap = times(h, overlap);
      for (Index i = 0; i < length; ++i) column[i] -= times(overlap, v[i]);
    }
  }
}

}  // namespace grantfree
