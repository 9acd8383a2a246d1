#include "numerics/lanczos.hpp"

#include <Eigen/Eigenvalues>

namespace grantfree {

Lanczos::Lanczos(const Eigen::VectorXd& start) : norm_(start.norm()), basis_{start / norm_} {}

void Lanczos::extend(Eigen::VectorXd product) {
  diagonal_.push_back(product.dot(direction()));
  for (auto old = basis_.rbegin(); old != basis_.rend(); ++old) product -= old->dot(product) * *old;
  subdiagonal_.push_back(product.norm());
  if (remainder() > 0) product /= remainder();
  basis_.push_back(std::move(product));

  using Eigen::VectorXd;
  const auto size = std::ssize(diagonal_);
  Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver;
  solver.computeFromTridiagonal(VectorXd::Map(diagonal_.data(), size),
                                VectorXd::Map(subdiagonal_.data(), size - 1));
  values_ = solver.eigenvalues();
  vectors_ = solver.eigenvectors();
  components_ = norm_ * vectors_.row(0).transpose();
}

Eigen::VectorXd Lanczos::combine(const Eigen::ArrayXd& components) const {
  Eigen::VectorXd total = Eigen::VectorXd::Zero(direction().size());
  for (Eigen::Index i = 0; i < values_.size(); ++i) {
    total += vectors_.row(i).dot(components.matrix()) * basis_[i];
  }
  return total;
}

double Lanczos::remainder(const Eigen::ArrayXd& components) const {
  return remainder() * std::abs(vectors_.row(values_.size() - 1).dot(components.matrix()));
}

}  // namespace grantfree
