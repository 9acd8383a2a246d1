#pragma once

#include <Eigen/Core>
#include <vector>

namespace grantfree {

/// A symmetric operator A as seen from one vector b: eigenvalues and the components of b along
/// their eigenvectors, from which follows f(A) b for any f. Grows by one product at a time.
class Lanczos {
 public:
  /// `start` is b, and not zero.
  explicit Lanczos(const Eigen::VectorXd& start);

  /// `product` is A times direction().
  void extend(Eigen::VectorXd product);
  const Eigen::VectorXd& direction() const { return basis_.back(); }

  /// In rising order.
  const Eigen::ArrayXd& values() const { return values_; }
  const Eigen::ArrayXd& components() const { return components_; }

  /// The vector with these components.
  Eigen::VectorXd combine(const Eigen::ArrayXd& components) const;
  /// The norm of the part of A times that vector which lies outside the directions so far.
  double remainder(const Eigen::ArrayXd& components) const;
  /// The largest such norm for a unit vector; zero once the picture is complete.
  double remainder() const { return subdiagonal_.back(); }

 private:
  double norm_;
  std::vector<Eigen::VectorXd> basis_;
  std::vector<double> diagonal_, subdiagonal_;
  Eigen::ArrayXd values_, components_;
  Eigen::MatrixXd vectors_;
};

}  // namespace grantfree
