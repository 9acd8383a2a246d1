#pragma once

#include <memory>

#include "kernels/panel.hpp"

namespace grantfree {

/// A complex matrix whose products run on the vector kernels. Copies share their entries, so it is
/// written only by the code that makes it.
///
/// The theory keeps vectors as conjugated rows: a covariance is inner(factor, factor).
class Dense {
 public:
  Dense() = default;
  /// Zeros.
  Dense(Index rows, Index cols)
      : panel_(std::make_shared<kernels::Panel<double>>(rows, cols)), rows_(rows) {}
  template <class Derived>
  explicit Dense(const Eigen::MatrixBase<Derived>& source) : Dense(source.rows(), source.cols()) {
    matrix() = source;
  }
  static Dense identity(Index size);

  Index rows() const { return rows_; }
  Index cols() const { return panel_->width(); }
  Eigen::Map<Matrix<Complex>, 0, Eigen::OuterStride<>> matrix() const {
    return {(*panel_)[0], rows_, cols(), Eigen::OuterStride<>(panel_->top(0).stride / 2)};
  }
  operator kernels::Rows<double>() const { return panel_->top(rows_); }

  Dense top(Index rows) const;
  /// Row i times weights[i].
  Dense scaled(const Eigen::ArrayXd& weights) const;
  Eigen::ArrayXd row_energies() const;

  /// Adds a^H b.
  void add_inner(const Dense& a, const Dense& b) const;

 private:
  std::shared_ptr<kernels::Panel<double>> panel_;
  Index rows_ = 0;
};

enum class Shape { full, upper_triangular };

/// a b, where b has this shape.
Dense product(const Dense& a, const Dense& b, Shape shape = Shape::full);
/// a^H b
Dense inner(const Dense& a, const Dense& b, Shape shape = Shape::full);
/// a b^H
Dense outer(const Dense& a, const Dense& b);

/// The upper triangular Z with Z^H covariance Z = I. If rounding has made the covariance
/// indefinite, its diagonal is raised by as little as mends it.
Dense whitener_of(const Dense& covariance);

/// inner(rotation, a) = directions.scaled(sqrt(power)), with a unitary rotation, orthonormal
/// directions and falling powers.
struct SingularModes {
  Dense rotation, directions;
  Eigen::ArrayXd power;
};
SingularModes singular_modes(const Dense& a);

/// A Hermitian matrix as real numbers, Re X + Im X, whose dot product is tr(X Y).
Eigen::VectorXd flatten(const Dense& hermitian);
Dense unflatten(const Eigen::VectorXd& flat, Index size);

}  // namespace grantfree
