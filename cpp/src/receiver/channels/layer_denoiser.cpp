#include "receiver/channels/layer_denoiser.hpp"

namespace grantfree::receiver {

template <class Real>
LayerDenoiser<Real>::LayerDenoiser(const Context& context, const ChannelPrior& prior,
                                   const Layers& layers)
    : layers_(layers),
      algebra_(context.algebra<Real>()),
      coupled_(prior.groups.size()),
      active_(prior.gain.size(), layers),
      moments_(prior.gain.size()),
      transposed_basis_(layers.basis.rows(), layers.basis.rows()),
      tile_(tile_size, layers.basis.rows()) {
  for (size_t g = 0; g < coupled_.size(); ++g) {
    if (layers.coupled[g].size() > 0) {
      coupled_[g].emplace(context.algebra<double>(), layers.coupled[g]);
    }
  }
  visited_.reserve(prior.gain.size());
  transposed_basis_.matrix() = layers.basis.transpose().cast<std::complex<Real>>();
}

template <class Real>
void LayerDenoiser<Real>::begin(DeviceList devices, Eigen::VectorXd& llr) {
  for (const Id n : devices) {
    llr[n] = 0;
    moments_[n] = {};
  }
}

template <class Real>
void LayerDenoiser<Real>::denoise_layer(const ChannelPrior& prior, const Cavities& cavities,
                                        DeviceList tile, Index l, Eigen::VectorXd& llr) {
  PerTile<Real> gain{}, precision{}, energy{}, variance, evidence, whitened_variance,
      whitened_energy;
  for (Index i = 0; const Id n : tile) {
    gain[i] = layers_.gain(prior, n, l);
    precision[i] = cavities.scalar(n, l);
    energy[i++] = cavities.vector(n, l).square().sum();
  }
  algebra_.evidence({.count = std::ssize(tile),
                     .modes = Real(layers_.width),
                     .gain = gain.data(),
                     .precision = precision.data(),
                     .energy = energy.data(),
                     .variance = variance.data(),
                     .llr = evidence.data(),
                     .whitened_variance = whitened_variance.data(),
                     .whitened_energy = whitened_energy.data()});
  for (Index i = 0; const Id n : tile) {
    llr[n] += evidence[i];
    active_.scalar(n, l) = variance[i];
    active_.vector(n, l) = variance[i] * cavities.vector(n, l);
    moments_[n].variance += whitened_variance[i];
    moments_[n].energy += whitened_energy[i++];
  }
}

template <class Real>
void LayerDenoiser<Real>::denoise_coupled(const ChannelPrior& prior, const Cavities& cavities,
                                          DeviceList devices, Eigen::VectorXd& llr) {
  for (const Id n : devices) {
    auto& denoiser = coupled_[prior.group_of[n]];
    if (!denoiser) continue;
    denoiser->precision = cavities.scalar.row(n);
    for (Index l = 0; l < layers_.count; ++l) {
      denoiser->z[0][l] = cavities.scalar(n, l) > 0 ? cavities.rows[n][l] : 0;
    }
    llr[n] = denoiser->denoise(prior.gain[n]);
    active_.scalar.row(n) = denoiser->variance;
    active_.rows.matrix().row(n) = denoiser->mean.matrix().template cast<std::complex<Real>>();
    moments_[n] = {.energy = denoiser->precision.dot(denoiser->mean.matrix().row(0).cwiseAbs2()),
                   .variance = denoiser->precision.dot(denoiser->variance)};
  }
}

template <class Real>
double LayerDenoiser<Real>::variance(const ChannelPrior& prior, const Cavities& cavities,
                                     Id n) const {
  double total = 0;
  for (Index l = 0; l < layers_.count; ++l) {
    const bool heard = cavities.scalar(n, l) > 0;
    total += layers_.weight[l] * (heard ? active_.scalar(n, l) : layers_.gain(prior, n, l));
  }
  return total;
}

template <class Real>
void LayerDenoiser<Real>::finish(const ChannelPrior& prior, const Cavities& cavities,
                                 const Posterior* start, Posterior& result) {
  if (start) result.copy_channels(*start);
  visited_.clear();
  for (Id n = 0; n < prior.gain.size(); ++n) {
    if (!start || (cavities.scalar.row(n).array() > 0).any()) visited_.push_back(n);
  }
  const bool rotate = layers_.basis.size() > 0;
  for_each_tile(visited_, [&](DeviceList tile) {
    const Index count = std::ssize(tile);
    if (rotate) {
      algebra_.multiply(
          {.a = active_.rows.pick(tile), .b = transposed_basis_, .c = tile_.top(count)});
    }
    for (Index i = 0; i < count; ++i) {
      result.set_channel(tile[i], rotate ? tile_[i] : active_.rows[tile[i]]);
      result.variance[tile[i]] = variance(prior, cavities, tile[i]);
    }
  });

  if (result.snr.size() == 0) return;
  for (const Id n : visited_) {
    if (auto& denoiser = coupled_[prior.group_of[n]]) {
      denoiser->precision = cavities.scalar.row(n);
      denoiser->mode_snr(prior.gain[n], &result.snr(n, 0));
      continue;
    }
    for (Index l = 0; l < layers_.count; ++l) {
      result.snr(n, l) = layers_.gain(prior, n, l) * cavities.scalar(n, l);
    }
  }
}

template class LayerDenoiser<float>;
template class LayerDenoiser<double>;

}  // namespace grantfree::receiver
