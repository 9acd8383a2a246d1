#pragma once

#include "receiver/channels/channel_prior.hpp"

namespace grantfree::receiver {

/// Splits the antenna space into layers that each have their own covariance over pilot
/// symbols, with none between them. An isotropic model is one layer of all
/// antennas. Otherwise each direction of a common basis is a layer, which is exact when the groups'
/// covariances commute, as orthogonal ones do.
struct Layers {
  explicit Layers(const ChannelPrior& prior);

  /// A device's gain in one layer.
  double gain(const ChannelPrior& prior, Id device, Index layer) const {
    return prior.gain[device] * share(prior.group_of[device], layer);
  }
  /// Whether the device is more than negligible there.
  bool hears(const ChannelPrior& prior, Id device, Index layer, double noise) const {
    return share(prior.group_of[device], layer) > tuning::layers::least_share ||
           gain(prior, device, layer) > tuning::layers::least_snr * noise;
  }

  Index count, width;
  Matrix<Complex> basis;   ///< Unitary, with a layer per column. Empty if isotropic.
  Matrix<double> share;    ///< groups x layers: the power of a channel of unit gain.
  Eigen::VectorXd weight;  ///< ChannelPrior::weight, for each layer as a whole.
  /// Per group, its factor in this basis if that couples the layers, and otherwise nothing.
  std::vector<Matrix<Complex>> coupled;
  /// How much larger the information in a channel looks with independent layers, relative to the
  /// truth, in the worst group.
  double loss = 0;
};

}  // namespace grantfree::receiver
