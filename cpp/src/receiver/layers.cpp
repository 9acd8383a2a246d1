#include "receiver/layers.hpp"

#include <Eigen/QR>
#include <cmath>

namespace grantfree::receiver {

Layers::Layers(const Prior& prior)
    : count(count_for(prior)),
      width(prior.antennas / count),
      share(Matrix<double>::Ones(std::ssize(prior.groups), count)),
      coupled(prior.groups.size()) {
  if (prior.isotropic()) return;

  // Pivoting takes the strongest mode that is left, of any group, as the next direction.
  Index columns = 0;
  for (const Population& group : prior.groups) columns += group.factor.cols();
  Eigen::MatrixXcd modes(prior.antennas, columns);
  columns = 0;
  for (const Population& group : prior.groups) {
    if (group.isotropic()) continue;
    modes.middleCols(columns, group.factor.cols()) =
        std::sqrt(1 + prior.gains(group).mean()) * group.factor;
    columns += group.factor.cols();
  }
  basis = Eigen::MatrixXcd(modes.colPivHouseholderQr().householderQ());

  for (Index g = 0; g < share.rows(); ++g) {
    const Population& group = prior.groups[g];
    if (group.isotropic()) continue;
    const Matrix<Complex> factor = basis.adjoint() * group.factor;
    share.row(g) = factor.rowwise().squaredNorm().transpose();
    const Matrix<Complex> gram = factor * factor.adjoint();
    if (gram.isDiagonal(1e-9)) continue;
    coupled[g] = factor;
    const double gain = 1e-3 + prior.gains(group).mean();
    const double exact = (gain * group.factor.colwise().squaredNorm()).array().log1p().sum();
    loss = std::max(loss, (gain * share.row(g)).array().log1p().sum() / exact - 1);
  }
}

}  // namespace grantfree::receiver
