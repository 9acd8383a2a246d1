#include "receiver/gaussian/sites.hpp"

#include <limits>

namespace grantfree::receiver {

template <class Real>
Sites<Real>::Sites(const Context& context, Index devices, const Layers& layers)
    : pilots_(context.pilots),
      layers_(layers),
      algebra_(context.algebra<Real>()),
      exact_(context.algebra<double>()),
      work_(pilots_.length(), layers.width),
      sites_(devices, layers),
      excess_(layers.count),
      own_excess_(devices, layers.count),
      tile_(tile_size, layers.width),
      adjoint_basis_(layers.basis.rows(), layers.basis.rows()),
      rotated_(layers.basis.rows(), pilots_.length()) {
  for (Index l = 0; l < layers.count; ++l) systems_.emplace_back(algebra_, work_);
  adjoint_basis_.matrix() = layers.basis.adjoint();
  present_.reserve(devices);
  heard_.reserve(devices);
}

template <class Real>
void Sites<Real>::start(const Slot& slot, const Prior& prior, const Eigen::VectorXd& power) {
  const bool rotate = layers_.basis.size() > 0;
  if (rotate) exact_.multiply({.a = adjoint_basis_, .b = slot.received, .c = rotated_});
  noise_ = slot.resolvable(
      prior.noise, tuning::gaussian::rounding_margin * std::numeric_limits<Real>::epsilon());
  work_.multiplications = 0;
  std::ranges::fill(excess_, 0);
  own_excess_.setZero();
  sites_.scalar.setZero();
  sites_.rows.clear();
  present_.clear();
  for (Id n = 0; n < prior.devices(); ++n) {
    if (power[n] > tuning::gaussian::least_site * std::min(noise_, prior.channels.gain[n])) {
      present_.push_back(n);
    }
  }
  for (Index l = 0; l < layers_.count; ++l) {
    systems_[l].reset(rotate ? rotated_ : slot.received, l * layers_.width, noise_);
    for_heard(prior.channels, present_, l, [&](DeviceList tile) {
      for (Index i = 0; const Id n : tile) {
        added_[i++] = sites_.scalar(n, l) = power[n] * layers_.share(prior.channels.group_of[n], l);
      }
      pilots_.gather(tile, work_.pilots);
      systems_[l].add(std::ssize(tile), added_.data());
    });
  }
}

template <class Real>
void Sites<Real>::observe(DeviceList tile, Index l, LayeredGaussians<Real>& cavities) {
  const Index count = std::ssize(tile);
  PerTile<Real> precision;
  pilots_.gather(tile, work_.pilots);
  systems_[l].observe(count, precision.data(), tile_.top(count));
  for (Index i = 0; i < count; ++i) {
    // Taking a site of variance g out of K divides f^H K^-1 by 1 - g f^H K^-1 f.
    const Id n = tile[i];
    const double own = sites_.scalar(n, l) + own_excess_(n, l);
    const Real without_site =
        1 / std::max<Real>(1 - own * precision[i], std::numeric_limits<Real>::epsilon());
    cavities.scalar(n, l) = precision[i] *= without_site;
    cavities.vector(n, l) =
        precision[i] * sites_.vector(n, l) + without_site * tile_.reals(i, 0, layers_.width);
  }
}

template <class Real>
void Sites<Real>::filters(DeviceList tile, Index layer, const Panel<Real>& out) {
  pilots_.gather(tile, work_.pilots);
  systems_[layer].filters(std::ssize(tile), out);
}

template <class Real>
void Sites<Real>::commit(Index layer) {
  if (moved_ > 0) systems_[layer].add(moved_, added_.data(), tile_.top(moved_));
  moved_ = 0;
}

template <class Real>
void Sites<Real>::absorb_excess() {
  for (Index l = 0; l < layers_.count; ++l) {
    systems_[l].set_noise(noise_ + std::exchange(excess_[l], 0));
  }
}

template class Sites<float>;
template class Sites<double>;

}  // namespace grantfree::receiver
