#include "model/eigensolver.hpp"

#include <algorithm>
#include <limits>

#include "model/contour.hpp"

namespace grantfree {

Eigensolver::Eigensolver(Index size)
    : reduction_(size),
      tridiagonal_(size),
      values_(size),
      subdiagonal_(size - 1),
      reflector_(size),
      vectors_(size, size) {}

void Eigensolver::compute(const Input& hermitian) {
  const Index size = values_.size();
  // Eigen's deflation test assumes entries of order 1.
  const double scale = std::max(hermitian.diagonal().real().cwiseAbs().maxCoeff(),
                                std::numeric_limits<double>::min());
  reduction_.compute(hermitian * (1 / scale));
  const auto& packed = reduction_.packedMatrix();
  values_ = packed.diagonal().real();
  subdiagonal_ = packed.diagonal(-1).real();
  tridiagonal_.computeFromTridiagonal(values_, subdiagonal_);
  values_ = scale * tridiagonal_.eigenvalues().reverse();
  vectors_ = tridiagonal_.eigenvectors().rowwise().reverse();

  // Undo the reflections I - h v v^H that made the matrix tridiagonal.
  for (Index k = size - 2; k >= 0; --k) {
    const Index length = size - k - 1;
    auto v = reflector_.head(length);
    v = packed.col(k).tail(length);
    v[0] = 1;
    const Complex h = std::conj(reduction_.coefficient(k));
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
