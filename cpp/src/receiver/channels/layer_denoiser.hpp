#pragma once

#include <optional>

#include "receiver/channels/coupled_denoiser.hpp"
#include "receiver/channels/roster.hpp"
#include "receiver/posterior.hpp"

namespace grantfree::receiver {

/// Calls action<Width>(), with a Width of zero unless `width` is one of the few at which a loop
/// over the antennas would cost more than its arithmetic.
template <class Action>
void with_width(Index width, Action action) {
  switch (width) {
    case 1:
      return action.template operator()<1>();
    case 2:
      return action.template operator()<2>();
    case 3:
      return action.template operator()<3>();
    case 4:
      return action.template operator()<4>();
    default:
      return action.template operator()<0>();
  }
}

/// A Gaussian for each link: a mean over the layer's antennas and one scalar.
template <class Real>
struct LayeredGaussians {
  LayeredGaussians(Index devices, const Layers& layers)
      : scalar(devices, layers.places), rows(devices, layers.columns) {}

  double& value(const Link& link) { return scalar(link.device, link.place); }
  double value(const Link& link) const { return scalar(link.device, link.place); }
  /// As real numbers.
  template <int Width = 0>
  auto vector(const Link& link) const {
    return rows.template reals<Width>(link.device, link.column, link.width);
  }

  Matrix<double> scalar;
  Panel<Real> rows;
};

/// The channel prior as EP uses it: each device sees its own noise in each layer.
template <class Real>
class LayerDenoiser {
 public:
  /// Each device's observation: its precision, and that times its mean.
  using Cavities = LayeredGaussians<Real>;

  /// `layers` and `roster` must outlive it.
  LayerDenoiser(const Context& context, const ChannelPrior& prior, const Layers& layers,
                const Roster& roster);

  /// Forgets the last slot.
  void reset() { active_.rows.clear(); }

  /// Denoises some links of one layer, on the roster's thread for it.
  void denoise_layer(const ChannelPrior& prior, const Cavities& cavities, LinkList tile);
  /// Ends a visit: writes the devices' ratios and moments, from all their layers.
  void collect(const ChannelPrior& prior, const Cavities& cavities, DeviceList devices,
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
  /// What a thread's layers have shown of a device during a visit.
  struct Evidence {
    double llr = 0;
    Moments<double> moments{};
  };

  /// Returns the ratio.
  double denoise_coupled(CoupledDenoiser& denoiser, double gain, const Cavities& cavities,
                         Id device);

  const Layers& layers_;
  const Roster& roster_;
  Algebra<Real> algebra_;
  std::vector<std::optional<CoupledDenoiser>> coupled_;  ///< Per group.
  LayeredGaussians<Real> active_;
  std::vector<std::vector<Evidence>> evidence_;  ///< Per thread and device.
  std::vector<Moments<double>> moments_;
  Panel<Real> transposed_basis_, tile_;
  std::vector<Id> visited_;
};

}  // namespace grantfree::receiver
