#pragma once

#include "receiver/channels/layer_denoiser.hpp"
#include "receiver/gaussian/layer_system.hpp"
#include "receiver/slot.hpp"

namespace grantfree::receiver {

/// The linear model when each device has a Gaussian prior, its site, in each layer. That model
/// without a device's own site is the device's cavity.
template <class Real>
class Sites {
 public:
  Sites(const Context& context, Index devices, const Layers& layers);
  Sites(const Sites&) = delete;

  /// Gives every device a site of zero mean, with its covariance's shape and the power `power[n]`.
  void start(const Slot& slot, const Prior& prior, const Eigen::VectorXd& power);

  /// Calls action(tile) on those of `devices` that are not negligible in the layer.
  template <class Action>
  void for_heard(const ChannelPrior& prior, DeviceList devices, Index layer, Action action) {
    heard_.clear();
    for (const Id n : devices) {
      if (layers_.hears(prior, n, layer, noise_)) heard_.push_back(n);
    }
    for_each_tile(heard_, action);
  }
  /// Writes the cavities of a tile in one layer.
  void observe(DeviceList tile, Index layer, LayeredGaussians<Real>& cavities);

  /// Writes K^-1 f for each pilot f of a tile.
  void filters(DeviceList tile, Index layer, const Panel<Real>& out);

  /// By their variances and means.
  const LayeredGaussians<Real>& values() const { return sites_; }
  /// Changes a site. Call `commit` before moving on to another layer, or observing.
  template <class Change>
  void move(Id n, Index layer, double variance, const Change& mean_change) {
    auto change = tile_.reals(moved_, 0, layers_.width);
    change = mean_change;
    sites_.vector(n, layer) += change;
    added_[moved_] = variance - std::exchange(sites_.scalar(n, layer), variance);
    pilots_.copy(n, work_.pilots[moved_]);
    if (++moved_ == tile_size) commit(layer);
  }
  void commit(Index layer);

  /// Notes variance of a device that does not fit into its site. From the next `absorb_excess`, it
  /// counts as white noise, as in AMP.
  void add_excess(Id n, Index layer, double variance) {
    excess_[layer] += own_excess_(n, layer) = variance / pilots_.length();
  }
  void absorb_excess();

  /// The noise variance in use, without the excess.
  double noise() const { return noise_; }
  /// Since the start: see Outcome::work.
  double work() const { return work_.multiplications; }
  std::span<LayerSystem<Real>> systems() { return systems_; }

 private:
  const Pilots& pilots_;
  const Layers& layers_;
  Algebra<Real> algebra_;
  Algebra<double> exact_;
  typename LayerSystem<Real>::Workspace work_;
  std::vector<LayerSystem<Real>> systems_;
  double noise_ = 1;
  LayeredGaussians<Real> sites_;
  std::vector<double> excess_;
  Matrix<double> own_excess_;

  std::vector<Id> present_, heard_;
  Index moved_ = 0;
  PerTile<Real> added_{};
  Panel<Real> tile_;
  Panel<double> adjoint_basis_, rotated_;
};

}  // namespace grantfree::receiver
