#pragma once

#include <optional>

#include "receiver/channels/coupled_denoiser.hpp"
#include "receiver/channels/layers.hpp"
#include "receiver/posterior.hpp"

namespace grantfree::receiver {

/// A Gaussian for each device in each layer: a mean over the layer's antennas and one scalar.
template <class Real>
struct LayeredGaussians {
  LayeredGaussians(Index devices, const Layers& layers)
      : scalar(devices, layers.count),
        rows(devices, layers.count * layers.width),
        width(layers.width) {}

  /// As real numbers.
  auto vector(Id device, Index layer) const { return rows.reals(device, layer * width, width); }

  Matrix<double> scalar;
  Panel<Real> rows;
  Index width;
};

/// The channel prior as EP uses it: each device sees its own noise in each layer.
template <class Real>
class LayerDenoiser {
 public:
  /// Each device's observation: its precision, and that times its mean.
  using Cavities = LayeredGaussians<Real>;

  LayerDenoiser(const Context& context, const ChannelPrior& prior, const Layers& layers);

  /// Forgets the last slot.
  void reset() { active_.rows.clear(); }

  // A visit calls these three in turn: the second for each layer in which a device is heard.
  void begin(DeviceList devices, Eigen::VectorXd& llr);
  void denoise_layer(const ChannelPrior& prior, const Cavities& cavities, DeviceList tile,
                     Index layer, Eigen::VectorXd& llr);
  void denoise_coupled(const ChannelPrior& prior, const Cavities& cavities, DeviceList devices,
                       Eigen::VectorXd& llr);

  /// The posteriors given activity, by their variances and means.
  const LayeredGaussians<Real>& active() const { return active_; }
  const Moments<double>& moments(Id device) const { return moments_[device]; }
  /// See Posterior::variance.
  double variance(const ChannelPrior& prior, const Cavities& cavities, Id device) const;

  /// Writes the channels, their variances and the SNRs; those of `start`, if there is one, for
  /// devices without a cavity.
  void finish(const ChannelPrior& prior, const Cavities& cavities, const Posterior* start,
              Posterior& result);

 private:
  const Layers& layers_;
  Algebra<Real> algebra_;
  std::vector<std::optional<CoupledDenoiser>> coupled_;  ///< Per group.
  LayeredGaussians<Real> active_;
  std::vector<Moments<double>> moments_;
  Panel<Real> transposed_basis_, tile_;
  std::vector<Id> visited_;
};

}  // namespace grantfree::receiver
