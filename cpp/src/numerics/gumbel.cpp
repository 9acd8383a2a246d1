#include "numerics/gumbel.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace grantfree {
namespace {

using std::numbers::pi;

constexpr auto all_points =
    static_cast<Index>((GumbelSum::highest - GumbelSum::lowest) / GumbelSum::step) + 1;

/// Stirling's series, after a shift that makes its first four terms right to 1e-15.
Complex gamma_function(Complex s) {
  constexpr double far = 24;
  Complex shift = 1;
  for (; s.real() < far; s += 1) shift *= s;
  const Complex r = 1.0 / (s * s);
  const Complex series = (1. / 12 - r * (1. / 360 - r * (1. / 1260 - r / 1680.))) / s;
  return std::sqrt(2 * pi) * std::exp((s - 0.5) * std::log(s) - s + series) / shift;
}

Index points_below(double z) {
  const double count = std::ceil((z - GumbelSum::lowest) / GumbelSum::step);
  return static_cast<Index>(std::clamp<double>(count, 0, all_points));
}

}  // namespace

struct GumbelSum::Table {
  Table() : kernel(2 * most_nodes, all_points), squared_gamma(most_nodes) {
    for (Index k = 0; k < most_nodes; ++k) {
      const Complex gamma = gamma_function(1.0 + node(k));
      squared_gamma[k] = std::norm(gamma);
      for (Index j = 0; j < all_points; ++j) {
        const Complex value = gamma * std::exp(node(k) * (lowest + j * step)) * (spacing / pi);
        kernel.col(j).segment<2>(2 * k) << value.real(), -value.imag();
      }
    }
  }

  Eigen::MatrixXd kernel;  ///< A column for each z: its product with g, as real numbers, is f(z).
  Eigen::ArrayXd squared_gamma;
};

const GumbelSum::Table& GumbelSum::table() {
  static const Table table;
  return table;
}

bool GumbelSum::negligible(Index k, Complex value) {
  constexpr double accuracy = 1e-13;
  return table().squared_gamma[k] * std::norm(value) < accuracy * accuracy;
}

GumbelSum::GumbelSum(double low, double high)
    : first_(points_below(low)), size_(std::max<Index>(points_below(high) - first_, 0)) {}

Eigen::ArrayXd GumbelSum::points() const {
  return lowest + step * Eigen::ArrayXd::LinSpaced(size_, first_, first_ + size_ - 1);
}

Eigen::MatrixXd GumbelSum::densities(const Eigen::MatrixXcd& transforms) const {
  const Eigen::Map<const Eigen::MatrixXd> parts(reinterpret_cast<const double*>(transforms.data()),
                                                2 * transforms.rows(), transforms.cols());
  return table().kernel.block(0, first_, parts.rows(), size_).transpose().lazyProduct(parts);
}

Eigen::ArrayXcd GumbelSum::weights(const Eigen::ArrayXd& function, Index nodes) const {
  Eigen::ArrayXcd sums(nodes);
  Eigen::Map<Eigen::VectorXd>(reinterpret_cast<double*>(sums.data()), 2 * nodes).noalias() =
      table().kernel.block(0, first_, 2 * nodes, size_) * function.matrix();
  return step * sums.conjugate();
}

}  // namespace grantfree
