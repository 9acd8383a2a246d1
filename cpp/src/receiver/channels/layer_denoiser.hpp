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
      : scalar(layers.scalars(devices)),
        rows(scalar.rows(), layers.network ? layers.network->coefficients : layers.columns) {}

  double& value(const Link& link) { return scalar(link.row, link.cell); }
  double value(const Link& link) const { return scalar(link.row, link.cell); }
  /// As real numbers.
  template <int Width = 0>
  auto vector(const Link& link) const {
    return rows.template reals<Width>(link.row, link.offset, link.width);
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
  void reset() {
    active_.rows.clear();
    sharpness_.reset();
  }
  /// Until then, lets senders lie between the points of their grid: see ActivityPrior::blur.
  /// `sharp` takes the ratios as they were before that.
  void blur(double sharpness, Eigen::VectorXd& sharp) {
    sharpness_ = sharpness;
    sharp_ = &sharp;
  }

  /// Denoises some links of one layer, on the roster's thread for it.
  void denoise_layer(const ChannelPrior& prior, const Cavities& cavities, LinkList tile);
  /// Adds to the ratio of a link's device, on the same thread.
  void add_llr(const Link& link, double llr) {
    evidence_[roster_.thread_of(link.layer)][link.device].surplus += llr;
  }
  /// Ends a visit to whole senders: writes their ratios, moments and beliefs, from all layers.
  void collect(const Prior& prior, const Cavities& cavities, DeviceList devices,
               Eigen::VectorXd& llr);

  /// The posteriors given activity, by their variances and means.
  const LayeredGaussians<Real>& active() const { return active_; }
  const Moments<double>& moments(Id device) const { return moments_[device]; }
  struct Belief {
    double active;  ///< That the column's sender is.
    double weight;  ///< That the column is then in use.
    double probability() const { return active * weight; }
  };
  Belief belief(Id device) const { return {probability_[device], weight_[device]}; }
  /// See Posterior::variance.
  double variance(const ChannelPrior& prior, const Cavities& cavities, Id device) const;

  /// Writes the channels, their variances and the SNRs; those of `start`, if there is one, for
  /// devices without a cavity.
  void finish(const ChannelPrior& prior, const Cavities& cavities, const Posterior* start,
              Posterior& result);

 private:
  /// What a thread's layers have shown of a device during a visit.
  struct Evidence {
    double llr = 0, surplus = 0;
    Moments<double> moments{};
  };

  /// Returns the ratio.
  double denoise_coupled(CoupledDenoiser& denoiser, double gain, const Cavities& cavities,
                         Id device);

  /// `finish` for one device of a network.
  void gather(const ChannelPrior& prior, const Cavities& cavities, Id device,
              Posterior& result) const;

  const Layers& layers_;
  const Roster& roster_;
  kernels::Team& team_;
  Algebra<Real> algebra_;
  std::vector<std::optional<CoupledDenoiser>> coupled_;  ///< Per group.
  LayeredGaussians<Real> active_;
  std::vector<std::vector<Evidence>> evidence_;  ///< Per thread and device.
  std::vector<Moments<double>> moments_;
  Eigen::VectorXd probability_, weight_;
  std::optional<double> sharpness_;
  Eigen::VectorXd* sharp_ = nullptr;
  Panel<Real> transposed_basis_, tile_;
  std::vector<Id> visited_;
};

}  // namespace grantfree::receiver
