#pragma once

#include <optional>

#include "receiver/joint_denoiser.hpp"
#include "receiver/layers.hpp"
#include "receiver/site_system.hpp"

namespace grantfree::receiver {

/// The state of expectation propagation: a Gaussian site for each device in each layer, and the
/// linear model that they make. That model without a device's own site is its cavity.
template <class Real>
class Sites {
 public:
  Sites(const Context& context, const Layers& layers);
  Sites(const Sites&) = delete;

  /// Gives every device a site of zero mean, with its covariance's shape and the power `power[n]`.
  void start(const Slot& slot, double noise, const Eigen::VectorXd& power);

  void forget_cavities();
  /// Finds the devices' cavities, and from them their ratios and their posteriors given activity.
  void observe(std::span<const Id> devices, Eigen::VectorXd& llr);

  /// Moves the sites of observed devices so that their posteriors approach the denoiser's moments,
  /// keeping `keep[n]` of the old ones. Returns the whitened squared distance that there was. A
  /// site stays as it is if that is below `least_distance`.
  double match_moments(std::span<const Id> devices, const Eigen::VectorXd& probability,
                       const Eigen::VectorXd& keep, double least_distance);

  /// Counts the posterior variance that did not fit into the sites since the last call as noise, as
  /// AMP does. Dropping it makes EP overconfident, and unstable with few antennas.
  void absorb_excess();

  /// Of a device's last posterior given activity, in units of its cavity's noise.
  struct Moments {
    double energy, variance;
  };
  const Moments& whitened(Id device) const { return whitened_[device]; }
  void mode_snr(Index device, double* snr);

  /// Writes E[h | active] at the antennas.
  void write_channels(const Panel<Real>& channels) const;
  std::span<SiteSystem<Real>> systems() { return systems_; }

 private:
  void observe_layer(std::span<const Id> devices, Index layer, Eigen::VectorXd& llr);
  double denoise_jointly(Id device, JointDenoiser& denoiser);
  double match_layer(std::span<const Id> devices, Index layer, const Eigen::VectorXd& probability,
                     const Eigen::VectorXd& keep, double least_distance);

  double share(Index device, Index layer) const {
    return layers_.share(prior_.group_of[device], layer);
  }
  /// Calls action(tile) on those of `devices` that are not negligible in the layer.
  template <class Action>
  void for_members(std::span<const Id> devices, Index layer, Action action);
  /// A layer's part of a row, as real numbers.
  auto part(const Panel<Real>& panel, Index row, Index layer) const {
    return Eigen::Map<Eigen::Array<Real, Eigen::Dynamic, 1>>(
        reinterpret_cast<Real*>(panel[row] + layer * layers_.width), 2 * layers_.width);
  }

  const Prior& prior_;
  const Pilots& pilots_;
  const Layers& layers_;
  Algebra<Real> algebra_;
  Algebra<double> exact_;
  typename SiteSystem<Real>::Workspace work_;
  std::vector<SiteSystem<Real>> systems_;
  std::vector<std::optional<JointDenoiser>> joint_;  ///< For groups correlated across layers.
  double noise_ = 1;
  std::vector<double> excess_;

  /// devices x layers. The last is the posterior variance given activity.
  Matrix<double> site_variance_, own_excess_, precision_, variance_;
  /// devices x antennas. z is the cavity's precision times its mean; the last is E[h | active].
  Panel<Real> site_mean_, z_, mean_;
  std::vector<Moments> whitened_;

  std::vector<Id> present_, members_;
  Panel<Real> tile_, transposed_basis_;
  Panel<double> adjoint_basis_, rotated_;
};

}  // namespace grantfree::receiver
