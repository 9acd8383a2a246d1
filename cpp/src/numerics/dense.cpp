#include "numerics/dense.hpp"

#include <limits>
#include <stdexcept>

#include "numerics/eigensolver.hpp"

namespace grantfree {
namespace {

using kernels::Form;

const kernels::Table<double>& table() {
  static const kernels::Table<double>& chosen = kernels::select().float64;
  return chosen;
}

Dense multiply(const Dense& a, Form form, const Dense& b, Shape shape) {
  Dense c(form == Form::plain ? a.rows() : a.cols(), b.cols());
  const auto triangle = shape == Shape::full ? kernels::Triangle::none : kernels::Triangle::upper_b;
  table().multiply({.a = a, .form = form, .b = b, .c = c, .triangle = triangle});
  return c;
}

}  // namespace

Dense Dense::identity(Index size) {
  Dense result(size, size);
  result.matrix().diagonal().setOnes();
  return result;
}

Dense Dense::top(Index rows) const {
  Dense result = *this;
  result.rows_ = rows;
  return result;
}

Dense Dense::scaled(const Eigen::ArrayXd& weights) const {
  Dense result(rows(), cols());
  table().mix({.a = *this, .a_weight = weights.data(), .out = result});
  return result;
}

Eigen::ArrayXd Dense::row_energies() const {
  Eigen::ArrayXd energies(rows());
  table().mix({.a = *this, .energy = energies.data()});
  return energies;
}

void Dense::add_inner(const Dense& a, const Dense& b) const {
  table().multiply({.a = a, .form = Form::adjoint, .b = b, .c = *this, .add = true});
}

Dense product(const Dense& a, const Dense& b, Shape shape) {
  return multiply(a, Form::plain, b, shape);
}

Dense inner(const Dense& a, const Dense& b, Shape shape) {
  return multiply(a, Form::adjoint, b, shape);
}

Dense outer(const Dense& a, const Dense& b) {
  Dense c(a.rows(), b.rows());
  table().dots({.a = a, .b = b, .c = c});
  c.matrix() = c.matrix().conjugate();
  return c;
}

Dense whitener_of(const Dense& covariance) {
  const Index size = covariance.rows();
  const double scale = covariance.matrix().diagonal().real().maxCoeff();
  for (int attempt = 0; attempt < 12; ++attempt) {
    Dense root(size, size), inverse(size, size);
    const double shift = attempt == 0 ? 0 : scale * std::pow(10.0, attempt - 16);
    table().factorize({.gram = covariance, .shift = shift, .root = root, .inverse = inverse});
    // A factor that broke down has a zero pivot, or no longer adds up to the diagonal.
    const bool sound = root.row_energies().sum() < 2 * size * scale;
    if (sound && root.matrix().diagonal().real().minCoeff() > 0) return inverse;
  }
  throw std::runtime_error("the equivalent noise covariance is not positive definite");
}

SingularModes singular_modes(const Dense& a) {
  Eigensolver solver(a.rows());
  solver.compute(outer(a, a).matrix());
  const Dense rotation(solver.vectors()), modes = inner(rotation, a);
  // These are the eigenvalues, but never negative and with more digits in the small ones.
  const Eigen::ArrayXd power = modes.row_energies();
  return {rotation, modes.scaled((power + std::numeric_limits<double>::min()).rsqrt()), power};
}

Eigen::VectorXd flatten(const Dense& hermitian) {
  const Index size = hermitian.rows();
  Eigen::VectorXd flat(size * size);
  const auto entries = hermitian.matrix();
  for (Index i = 0; i < size; ++i) {
    const Complex* row = &entries(i, 0);
    for (Index j = 0; j < size; ++j) flat[i * size + j] = row[j].real() + row[j].imag();
  }
  return flat;
}

Dense unflatten(const Eigen::VectorXd& flat, Index size) {
  Dense hermitian(size, size);
  auto entries = hermitian.matrix();
  for (Index i = 0; i < size; ++i) {
    Complex* row = &entries(i, 0);
    for (Index j = 0; j < size; ++j) {
      const double own = flat[i * size + j] / 2, mirrored = flat[j * size + i] / 2;
      row[j] = {own + mirrored, own - mirrored};
    }
  }
  return hermitian;
}

}  // namespace grantfree
