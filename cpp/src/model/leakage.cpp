#include "model/leakage.hpp"

#include <Eigen/QR>
#include <cmath>

namespace grantfree {
namespace {

/// A factor of the sum of two covariances, with no more rows than columns. Adding the covariances
/// themselves would spread the rounding of a strong group over the directions of a weak one.
Dense merged(const Dense& a, const Dense& b) {
  if (a.rows() == 0 || b.rows() == 0) return a.rows() == 0 ? b : a;
  Eigen::MatrixXcd both(a.rows() + b.rows(), a.cols());
  both << a.matrix(), b.matrix();
  if (both.rows() <= both.cols()) return Dense(both);
  const Eigen::HouseholderQR<Eigen::MatrixXcd> qr(both);
  return Dense(Eigen::MatrixXcd(qr.matrixQR().topRows(a.cols()).triangularView<Eigen::Upper>()));
}

}  // namespace

Leakage::Leakage(std::vector<Source> groups)
    : groups_(std::ssize(groups)), tree_(2 * groups.size()) {
  for (Index leaf = groups_; Source& group : groups) {
    const auto [load, factor] = std::move(group);  // Frees each factor once it has been scaled.
    Sum& sum = tree_[leaf++];
    if (factor.rows() == 0) {
      sum.white = load;
    } else {
      sum.factor = factor.scaled(Eigen::ArrayXd::Constant(factor.rows(), std::sqrt(load)));
    }
  }
  for (Index node = groups_ - 1; node > 1; --node) {
    const Sum &left = tree_[2 * node], &right = tree_[2 * node + 1];
    tree_[node] = {left.white + right.white, merged(left.factor, right.factor)};
  }
}

double Leakage::white(Index group) const {
  double total = 1;
  for_others(group, [&](const Sum& others) { total += others.white; });
  return total;
}

Dense Leakage::noise(Index group, const Dense& subspace) const {
  Dense total(subspace.rows(), subspace.rows());
  total.matrix().diagonal().setConstant(white(group));
  for_others(group, [&](const Sum& others) {
    if (others.factor.rows() == 0) return;
    const Dense seen = outer(others.factor, subspace);
    total.add_inner(seen, seen);
  });
  return total;
}

}  // namespace grantfree
