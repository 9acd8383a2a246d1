#include "model/factors.hpp"

#include <algorithm>
#include <limits>

#include "model/require.hpp"
#include "numerics/eigensolver.hpp"

namespace grantfree {
namespace {

/// A with covariance = A A^H. Not a Cholesky factor: most physical covariances are singular.
Matrix<Complex> factorize(const Matrix<Complex>& covariance, const std::string& name) {
  const Index antennas = covariance.rows();
  require(covariance.allFinite(), name, " holds NaN or infinity; expected finite values");
  const double scale = covariance.cwiseAbs().maxCoeff();
  if (scale == 0) return Matrix<Complex>::Zero(antennas, 1);

  constexpr double rounding = 32 * std::numeric_limits<float>::epsilon();
  const Matrix<Complex> scaled = covariance * (1 / scale);
  const double asymmetry = (scaled - scaled.adjoint()).cwiseAbs().maxCoeff();
  require(asymmetry <= rounding, name, " differs from its conjugate transpose by ", asymmetry,
          " of its largest entry; expected a Hermitian matrix");

  Eigensolver solver(antennas);
  solver.compute(Matrix<Complex>(0.5 * (scaled + scaled.adjoint())));
  const auto& values = solver.values();
  if (!values.allFinite()) {
    throw std::runtime_error(name + ": its eigenvalues did not converge");
  }
  const double least = values[antennas - 1];
  require(least >= -rounding * values.norm(), name, " has the eigenvalue ", least * scale,
          "; expected a positive semidefinite matrix");

  // Rounding scatters the zero eigenvalues to both sides, so the negative ones show its size.
  const double floor = std::max(-2 * least, 8 * std::numeric_limits<double>::epsilon() * values[0]);
  const Index rank = (values.array() > floor).count();
  return solver.vectors().leftCols(rank) * (scale * values.head(rank)).cwiseSqrt().asDiagonal();
}

std::string_view bytes(const Matrix<Complex>& matrix) {
  return {reinterpret_cast<const char*>(matrix.data()), matrix.size() * sizeof(Complex)};
}

}  // namespace

void Factors::remember(const Matrix<Complex>& covariance, const Matrix<Complex>& factor) {
  known_.emplace(bytes(covariance), &factor);
}

Matrix<Complex> Factors::of(const Matrix<Complex>& covariance, Index antennas,
                            const std::string& name) const {
  require(covariance.rows() == antennas && covariance.cols() == antennas, name, " has shape (",
          covariance.rows(), ", ", covariance.cols(), "); expected (antennas, antennas) = (",
          antennas, ", ", antennas, ")");
  const auto found = known_.find(bytes(covariance));
  return found == known_.end() ? factorize(covariance, name) : *found->second;
}

}  // namespace grantfree
