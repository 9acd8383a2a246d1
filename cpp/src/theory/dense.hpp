#pragma once

#include <Eigen/Core>

namespace grantfree::dense {

// The theory's complex matrix products, kept in one file because each costs seconds to compile.

using Input = Eigen::Ref<const Eigen::MatrixXcd>;

/// a b
Eigen::MatrixXcd product(const Input& a, const Input& b);
/// a^H b
Eigen::MatrixXcd inner(const Input& a, const Input& b);
/// a b^H, which must be Hermitian.
Eigen::MatrixXcd outer(const Input& a, const Input& b);
/// a diag(weights) a^H
Eigen::MatrixXcd weighted_outer(const Input& a, const Eigen::ArrayXd& weights);

/// L^-1 b for the Cholesky factor L of a positive definite matrix. If rounding has made that
/// indefinite, its diagonal is raised by as little as mends it.
Eigen::MatrixXcd whiten(const Input& covariance, const Input& b);

/// a rotation = directions diag(power)^1/2, with orthonormal columns in both and falling powers.
struct SingularModes {
  Eigen::MatrixXcd rotation, directions;
  Eigen::ArrayXd power;
};
SingularModes singular_modes(const Input& a);

}  // namespace grantfree::dense
