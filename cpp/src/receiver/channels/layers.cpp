#include "receiver/channels/layers.hpp"

#include <Eigen/QR>
#include <cmath>

namespace grantfree::receiver {

Layers::Layers(const ChannelPrior& prior)
    : network(prior.network),
      count(prior.layers()),
      width(prior.coordinates / count),
      omitted(prior.antennas - prior.coordinates),
      places(prior.places()),
      columns(prior.columns()),
      share(Matrix<double>::Ones(std::ssize(prior.groups), count)),
      weight(Eigen::VectorXd::Constant(count, prior.weight.sum())),
      coupled(prior.groups.size()) {
  if (prior.isotropic()) return;
  if (network) {
    for (Index l = 0; l < count; ++l) {
      width = std::max(width, width_of(l));
      weight[l] = network->points[l].weight;
    }
    return;
  }

  // Pivoting takes the mode with the most power over its group as the next direction.
  Index rank = 0;
  for (const GroupChannels& group : prior.groups) rank += group.factor.cols();
  Eigen::MatrixXcd modes(prior.antennas, rank);
  for (Index next = 0; const GroupChannels& group : prior.groups) {
    if (group.isotropic()) continue;
    modes.middleCols(next, group.factor.cols()) =
        std::sqrt(group.count + group.of(prior.gain).sum()) * group.factor;
    next += group.factor.cols();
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
