#include "receiver/sites.hpp"

#include <array>
#include <cmath>
#include <limits>

namespace grantfree::receiver {

template <class Real>
Sites<Real>::Sites(const Context& context, const Layers& layers)
    : prior_(context.prior),
      pilots_(context.pilots),
      layers_(layers),
      algebra_(context.variant, context.team),
      exact_(context.variant, context.team),
      work_(pilots_.length(), layers.width),
      joint_(prior_.groups.size()),
      excess_(layers.count),
      site_variance_(prior_.devices(), layers.count),
      own_excess_(prior_.devices(), layers.count),
      precision_(prior_.devices(), layers.count),
      variance_(prior_.devices(), layers.count),
      site_mean_(prior_.devices(), prior_.antennas),
      z_(prior_.devices(), prior_.antennas),
      mean_(prior_.devices(), prior_.antennas),
      whitened_(prior_.devices()),
      tile_(tile_size, layers.width),
      transposed_basis_(layers.basis.rows(), layers.basis.rows()),
      adjoint_basis_(layers.basis.rows(), layers.basis.rows()),
      rotated_(layers.basis.rows(), pilots_.length()) {
  for (Index l = 0; l < layers.count; ++l) systems_.emplace_back(algebra_, work_);
  for (size_t g = 0; g < joint_.size(); ++g) {
    if (layers.coupled[g].size() > 0) joint_[g].emplace(exact_, layers.coupled[g]);
  }
  adjoint_basis_.matrix() = layers.basis.adjoint();
  transposed_basis_.matrix() = layers.basis.transpose().cast<std::complex<Real>>();
  present_.reserve(prior_.devices());
  members_.reserve(prior_.devices());
}

template <class Real>
template <class Action>
void Sites<Real>::for_members(std::span<const Id> devices, Index l, Action action) {
  members_.clear();
  for (const Id n : devices) {
    if (share(n, l) > 0.1 || share(n, l) * prior_.gain[n] > 0.01 * noise_) members_.push_back(n);
  }
  for_each_tile(members_, action);
}

template <class Real>
void Sites<Real>::start(const Slot& slot, double noise, const Eigen::VectorXd& power) {
  const Index antennas = prior_.antennas;
  const bool rotate = layers_.basis.size() > 0;
  if (rotate) {
    exact_.multiply({antennas, pilots_.length(), antennas, adjoint_basis_, Form::plain,
                     slot.received, rotated_});
  }
  noise_ = noise;
  std::fill(excess_.begin(), excess_.end(), 0);
  site_variance_.setZero();
  own_excess_.setZero();
  site_mean_.clear();
  present_.clear();
  for (Id n = 0; n < prior_.devices(); ++n) {
    if (power[n] > 1e-6 * std::min(noise, prior_.gain[n])) present_.push_back(n);
  }
  for (Index l = 0; l < layers_.count; ++l) {
    systems_[l].reset(rotate ? rotated_ : slot.received, l * layers_.width, noise);
    for_members(present_, l, [&](std::span<const Id> tile) {
      std::array<Real, tile_size> variance;
      for (Index i = 0; const Id n : tile) {
        variance[i++] = site_variance_(n, l) = power[n] * share(n, l);
      }
      pilots_.gather(tile, work_.pilots);
      systems_[l].add(std::ssize(tile), variance.data());
    });
  }
}

template <class Real>
void Sites<Real>::forget_cavities() {
  precision_.setZero();
  mean_.clear();
}

template <class Real>
void Sites<Real>::observe(std::span<const Id> devices, Eigen::VectorXd& llr) {
  for (const Id n : devices) {
    llr[n] = 0;
    whitened_[n] = {};
  }
  for (Index l = 0; l < layers_.count; ++l) {
    for_members(devices, l, [&](std::span<const Id> tile) { observe_layer(tile, l, llr); });
  }
  for (const Id n : devices) {
    if (auto& denoiser = joint_[prior_.group_of[n]]) llr[n] = denoise_jointly(n, *denoiser);
  }
}

template <class Real>
void Sites<Real>::observe_layer(std::span<const Id> devices, Index l, Eigen::VectorXd& llr) {
  const Index count = std::ssize(devices);
  std::array<Real, tile_size> gain{}, precision{}, energy{}, variance, evidence;
  pilots_.gather(devices, work_.pilots);
  systems_[l].observe(count, precision.data(), tile_);
  for (Index i = 0; const Id n : devices) {
    const double own = site_variance_(n, l) + own_excess_(n, l);
    const Real without_site =
        1 / std::max<Real>(1 - own * precision[i], std::numeric_limits<Real>::epsilon());
    precision_(n, l) = precision[i] *= without_site;
    part(z_, n, l) = precision[i] * part(site_mean_, n, l) + without_site * part(tile_, i, 0);
    energy[i] = part(z_, n, l).square().sum();
    gain[i++] = prior_.gain[n] * share(n, l);
  }
  algebra_.evidence({count, Real(layers_.width), gain.data(), precision.data(), energy.data(),
                     variance.data(), evidence.data()});
  for (Index i = 0; i < count; ++i) {
    const Id n = devices[i];
    const Real wiener = precision[i] * variance[i];
    llr[n] += evidence[i];
    variance_(n, l) = variance[i];
    part(mean_, n, l) = variance[i] * part(z_, n, l);
    whitened_[n].variance += layers_.width * wiener;
    whitened_[n].energy += wiener * variance[i] * energy[i];
  }
}

template <class Real>
double Sites<Real>::denoise_jointly(Id n, JointDenoiser& denoiser) {
  denoiser.precision = precision_.row(n);
  for (Index l = 0; l < layers_.count; ++l) denoiser.z[0][l] = precision_(n, l) > 0 ? z_[n][l] : 0;
  const double llr = denoiser.denoise(prior_.gain[n]);
  variance_.row(n) = denoiser.variance;
  mean_.matrix().row(n) = denoiser.mean.matrix().cast<std::complex<Real>>();
  whitened_[n] = {denoiser.precision.dot(denoiser.mean.matrix().row(0).cwiseAbs2()),
                  denoiser.precision.dot(denoiser.variance)};
  return llr;
}

template <class Real>
double Sites<Real>::match_moments(std::span<const Id> devices, const Eigen::VectorXd& probability,
                                  const Eigen::VectorXd& keep, double least_distance) {
  double distance = 0;
  for (Index l = 0; l < layers_.count; ++l) {
    distance += match_layer(devices, l, probability, keep, least_distance / layers_.count);
  }
  return distance;
}

template <class Real>
double Sites<Real>::match_layer(std::span<const Id> devices, Index l,
                                const Eigen::VectorXd& probability, const Eigen::VectorXd& keep,
                                double least_distance) {
  const double width = layers_.width;
  double total = 0;
  std::array<Real, tile_size> added;
  Index count = 0;
  for (const Id n : devices) {
    const double m = precision_(n, l), p = probability[n], site = site_variance_(n, l);
    if (m == 0) continue;
    const auto z = part(z_, n, l), active_mean = part(mean_, n, l);
    auto site_mean = part(site_mean_, n, l);

    // A posterior of variance v and mean x needs the site variance v / u and mean (x - v z) / u,
    // with u = 1 - v m. Capping v at its value given activity keeps the site within the gain.
    const double uncapped = p * (variance_(n, l) + (1 - p) * active_mean.square().sum() / width);
    const double v = std::min(variance_(n, l), uncapped);
    const double u = std::max(1 - v * m, 1 / (1 + prior_.gain[n] * share(n, l) * m));
    const double old_u = 1 / (1 + site * m), old_v = site * old_u;
    excess_[l] += own_excess_(n, l) = (uncapped - v) / pilots_.length();
    const double distance =
        m * (Real(p) * active_mean - Real(old_v) * z - Real(old_u) * site_mean).square().sum() +
        width * (old_u - u) * (old_u - u);
    total += distance;
    if (distance < least_distance) continue;

    // The moments are damped, not the sites, which is far more stable near a threshold.
    const double old = keep[n], fresh = 1 - old, scale = 1 / (fresh * u + old * old_u);
    site_variance_(n, l) = (fresh * v + old * old_v) * scale;
    added[count] = site_variance_(n, l) - site;
    part(tile_, count, 0) = Real(fresh * scale) * (Real(p) * active_mean - Real(v) * z) +
                            Real(old * old_u * scale - 1) * site_mean;
    site_mean += part(tile_, count, 0);
    pilots_.copy(n, work_.pilots[count]);
    if (++count == tile_size) systems_[l].add(std::exchange(count, 0), added.data(), tile_);
  }
  if (count > 0) systems_[l].add(count, added.data(), tile_);
  return total;
}

template <class Real>
void Sites<Real>::absorb_excess() {
  for (Index l = 0; l < layers_.count; ++l) {
    systems_[l].set_noise(noise_ + std::exchange(excess_[l], 0));
  }
}

template <class Real>
void Sites<Real>::mode_snr(Index n, double* snr) {
  if (auto& denoiser = joint_[prior_.group_of[n]]) {
    denoiser->precision = precision_.row(n);
    return denoiser->mode_snr(prior_.gain[n], snr);
  }
  for (Index l = 0; l < layers_.count; ++l) {
    snr[l] = prior_.gain[n] * share(n, l) * precision_(n, l);
  }
}

template <class Real>
void Sites<Real>::write_channels(const Panel<Real>& channels) const {
  if (layers_.basis.size() == 0) {
    channels.flat() = mean_.flat();
    return;
  }
  for (Index n = 0; n < prior_.devices(); n += tile_size) {
    algebra_.multiply({std::min(tile_size, prior_.devices() - n), prior_.antennas, prior_.antennas,
                       mean_.from(n), Form::plain, transposed_basis_, channels.from(n)});
  }
}

template class Sites<float>;
template class Sites<double>;

}  // namespace grantfree::receiver
