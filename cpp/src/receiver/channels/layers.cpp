#include "receiver/channels/layers.hpp"

#include <Eigen/QR>
#include <cmath>

namespace grantfree::receiver {

Layers::Layers(const ChannelPrior& prior)
    : count(prior.layers()),
      width(prior.antennas / count),
      share(Matrix<double>::Ones(std::ssize(prior.groups), count)),
      weight(Eigen::VectorXd::Constant(count, prior.weight.sum())),
      coupled(prior.groups.size()) {
  if (prior.isotropic()) return;

  // Pivoting takes the mode with the most power over its group as the next direction.
  Index columns = 0;
  for (const GroupChannels& group : prior.groups) columns += group.factor.cols();
  Eigen::MatrixXcd modes(prior.antennas, columns);
  columns = 0;
  for (const GroupChannels& group : prior.groups) {
    if (group.isotropic()) continue;
    modes.middleCols(columns, group.factor.cols()) =
        std::sqrt(group.count + group.of(prior.gain).sum()) * group.factor;
    columns += group.factor.cols();
  }
  basis = Eigen::MatrixXcd(modes.colPivHouseholderQr().householderQ());
  for (Index l = 0; l < count; ++l) weight[l] = prior.antenna_power(basis.col(l));

  for (Index g = 0; g < share.rows(); ++g) {
    const GroupChannels& group = prior.groups[g];
    if (group.isotropic()) continue;
    const Matrix<Complex> factor = basis.adjoint() * group.factor;
    share.row(g) = factor.rowwise().squaredNorm().transpose();
    const Matrix<Complex> gram = factor * factor.adjoint();
    if (gram.isDiagonal(tuning::layers::least_coupling)) continue;
    coupled[g] = factor;
    const double gain = tuning::layers::least_gain + group.of(prior.gain).mean();
    const double exact = (gain * group.factor.colwise().squaredNorm()).array().log1p().sum();
    loss = std::max(loss, (gain * share.row(g)).array().log1p().sum() / exact - 1);
  }
}

}  // namespace grantfree::receiver
