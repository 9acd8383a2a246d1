#pragma once

#include <Eigen/Core>

#include "grantfree/types.hpp"

namespace grantfree {

/// Takes the transform g(s) = E[exp(-s X)] of a variable X to the density of X plus a standard
/// Gumbel variable: f(z) = (1 / 2 pi i) int Gamma(1 + s) exp(s z) g(s) ds, along Re s = 1/2.
/// The Gumbel variable smooths every law alike, so one pair of grids serves them all. If
/// E[exp(-X)] <= 1, then f(z) <= min(1, exp(z)), and its error is about 1e-13 (1 + exp(z / 2)).
class GumbelSum {
 public:
  /// The trapezoid rule in z is right to exp(-pi^2 / step) = 2e-11.
  static constexpr double step = 0.4;
  /// The grid in z has no points beyond these.
  static constexpr double lowest = -24, highest = 35;
  /// Past so many nodes, |Gamma(1 + s)| is below 1e-13.
  static constexpr Index most_nodes = 224;

  /// The nodes in the upper half plane; those below are their conjugates.
  static Complex node(Index k) { return {0.5, (k + 0.5) * spacing}; }
  /// Whether this value of g at node k is too small to matter.
  static bool negligible(Index k, Complex value);

  /// Has the points of the grid from about `low` to `high`, and perhaps none.
  GumbelSum(double low, double high);

  Eigen::ArrayXd points() const;

  /// Each column of `transforms` holds a g at the first nodes, and gives a column of densities.
  Eigen::MatrixXd densities(const Eigen::MatrixXcd& transforms) const;
  /// The w for which the integral of function(z) f(z) is the real part of the sum of w[k] g[k].
  Eigen::ArrayXcd weights(const Eigen::ArrayXd& function, Index nodes) const;

 private:
  /// This repeats the density every 2 pi / spacing = 63 in z, at exp(-63 / 2) = 2e-14 of its size.
  static constexpr double spacing = 0.1;

  struct Table;
  static const Table& table();

  Index first_, size_;
};

}  // namespace grantfree
