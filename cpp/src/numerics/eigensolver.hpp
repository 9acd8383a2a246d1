#pragma once

#include <Eigen/Eigenvalues>

#include "grantfree/types.hpp"

namespace grantfree {

/// Eigenvalues and eigenvectors of Hermitian matrices of one size, without allocating, which
/// Eigen's own solver does when it forms the vectors.
///
/// This gives the modes of a covariance A A^H against a noise covariance S: with
/// A^H S^-1 A = Q diag(mu) Q^H, the synthesis basis is B = A Q mu^-1/2 and the analysis one S^-1 B.
class Eigensolver {
 public:
  using Input = Eigen::Ref<const Matrix<Complex>, 0, Eigen::OuterStride<>>;

  explicit Eigensolver(Index size);

  /// Reads the lower triangle.
  void compute(const Input& hermitian);

  /// In falling order. NaN if the iteration failed, as it does on input that is not finite.
  const Eigen::VectorXd& values() const { return values_; }
  /// Orthonormal columns, in the order of the values.
  const Eigen::MatrixXcd& vectors() const { return vectors_; }

 private:
  /// Makes `reduced_` tridiagonal by reflections I - h v v^H. Leaves each v below the diagonal.
  void reduce();

  Eigen::MatrixXcd reduced_;
  Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> tridiagonal_;
  Eigen::VectorXd values_, subdiagonal_;
  Eigen::VectorXcd coefficients_, update_;  ///< The first holds each h.
  Eigen::MatrixXcd vectors_;
};

}  // namespace grantfree
