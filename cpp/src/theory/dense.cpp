#include "theory/dense.hpp"

#include <Eigen/Cholesky>
#include <limits>
#include <stdexcept>

#include "model/eigensolver.hpp"

namespace grantfree::dense {

using Eigen::MatrixXcd;

MatrixXcd product(const Input& a, const Input& b) { return a * b; }

MatrixXcd inner(const Input& a, const Input& b) { return product(MatrixXcd(a.adjoint()), b); }

MatrixXcd outer(const Input& a, const Input& b) {
  MatrixXcd lower = MatrixXcd::Zero(a.rows(), a.rows());
  lower.triangularView<Eigen::Lower>() += a * b.adjoint();
  lower.diagonal().imag().setZero();
  return lower.selfadjointView<Eigen::Lower>();
}

MatrixXcd weighted_outer(const Input& a, const Eigen::ArrayXd& weights) {
  return outer(MatrixXcd(a * weights.matrix().asDiagonal()), a);
}

MatrixXcd whiten(const Input& covariance, const Input& b) {
  MatrixXcd raised = covariance;
  for (int digits = 15; digits > 0; --digits) {
    const Eigen::LLT<MatrixXcd> cholesky(raised);
    if (cholesky.info() == Eigen::Success) return cholesky.matrixL().solve(b);
    raised.diagonal() *= 1 + std::pow(10.0, -digits);
  }
  throw std::runtime_error("the equivalent noise covariance is not positive definite");
}

SingularModes singular_modes(const Input& a) {
  Eigensolver solver(a.cols());
  solver.compute(Matrix<Complex>(inner(a, a)));
  MatrixXcd directions = product(a, solver.vectors());
  // These norms are the eigenvalues, but never negative and with more digits in the small ones.
  const Eigen::ArrayXd power = directions.colwise().squaredNorm().transpose();
  directions *= (power + std::numeric_limits<double>::min()).rsqrt().matrix().asDiagonal();
  return {solver.vectors(), std::move(directions), power};
}

}  // namespace grantfree::dense
