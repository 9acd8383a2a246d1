#include "receiver/channels/layer_denoiser.hpp"

#include <utility>

namespace grantfree::receiver {

template <class Real>
LayerDenoiser<Real>::LayerDenoiser(const Context& context, const ChannelPrior& prior,
                                   const Layers& layers, const Roster& roster)
    : layers_(layers),
      roster_(roster),
      team_(context.team),
      algebra_(context.algebra<Real>()),
      coupled_(prior.groups.size()),
      active_(prior.gain.size(), layers),
      evidence_(roster.threads(), std::vector<Evidence>(prior.gain.size())),
      moments_(prior.gain.size()),
      probability_(prior.gain.size()),
      weight_(prior.gain.size()),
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
void LayerDenoiser<Real>::denoise_layer(const ChannelPrior& prior, const Cavities& cavities,
                                        LinkList tile) {
  PerTile<Real> gain{}, precision{}, energy{}, variance, llr, whitened_variance, whitened_energy;
  with_width(tile[0].width, [&]<int Width> {
    for (Index i = 0; const Link& link : tile) {
      gain[i] = prior.gain[link.device] * link.share;
      precision[i] = cavities.value(link);
      energy[i++] = cavities.template vector<Width>(link).square().sum();
    }
  });
  algebra_.evidence({.count = std::ssize(tile),
                     .modes = Real(layers_.modes(tile[0].width)),
                     .gain = gain.data(),
                     .precision = precision.data(),
                     .energy = energy.data(),
                     .variance = variance.data(),
                     .llr = llr.data(),
                     .whitened_variance = whitened_variance.data(),
                     .whitened_energy = whitened_energy.data()});
  std::vector<Evidence>& sums = evidence_[roster_.thread_of(tile[0].layer)];
  with_width(tile[0].width, [&]<int Width> {
    for (Index i = 0; const Link& link : tile) {
      active_.value(link) = variance[i];
      active_.template vector<Width>(link) = variance[i] * cavities.template vector<Width>(link);
      Evidence& sum = sums[link.device];
      sum.llr += llr[i];
      sum.moments.variance += whitened_variance[i];
      sum.moments.energy += whitened_energy[i++];
    }
  });
}

template <class Real>
void LayerDenoiser<Real>::collect(const Prior& prior, const Cavities& cavities, DeviceList devices,
                                  Eigen::VectorXd& llr) {
  for (const Id n : devices) {
    double own = 0, surplus = 0;
    moments_[n] = {};
    for (std::vector<Evidence>& sums : evidence_) {
      const Evidence sum = std::exchange(sums[n], {});
      own += sum.llr;
      surplus += sum.surplus;
      moments_[n].variance += sum.moments.variance;
      moments_[n].energy += sum.moments.energy;
    }
    if (auto& denoiser = coupled_[prior.channels.group_of[n]]) {
      own = denoise_coupled(*denoiser, prior.channels.gain[n], cavities, n);
    }
    llr[n] = own + surplus;
  }
  prior.activity.pool(devices, llr);
  const Id width = prior.layout().width();
  for (size_t i = 0; i < devices.size(); i += width) {
    const Id n = devices[i];
    if (sharpness_) {
      sharp_->segment(n, width) = llr.segment(n, width);
      prior.activity.blur(&llr[n], *sharpness_);
    }
    const double ratio = prior.activity.sender_llr(&llr[n], &weight_[n]);
    std::fill_n(&probability_[n], width, prior.activity.probability(n, ratio));
  }
}

template <class Real>
double LayerDenoiser<Real>::denoise_coupled(CoupledDenoiser& denoiser, double gain,
                                            const Cavities& cavities, Id n) {
  denoiser.precision = cavities.scalar.row(n);
  for (Index l = 0; l < layers_.count; ++l) {
    denoiser.z[0][l] = cavities.scalar(n, l) > 0 ? cavities.rows[n][l] : 0;
  }
  const double llr = denoiser.denoise(gain);
  active_.scalar.row(n) = denoiser.variance;
  active_.rows.matrix().row(n) = denoiser.mean.matrix().template cast<std::complex<Real>>();
  moments_[n] = {.energy = denoiser.precision.dot(denoiser.mean.matrix().row(0).cwiseAbs2()),
                 .variance = denoiser.precision.dot(denoiser.variance)};
  return llr;
}

template <class Real>
double LayerDenoiser<Real>::variance(const ChannelPrior& prior, const Cavities& cavities,
                                     Id n) const {
  double total = prior.network ? prior.network->unheard[n] : 0;
  layers_.for_links(prior, n, [&](const Link& link) {
    const bool heard = cavities.value(link) > 0;
    total +=
        layers_.weight[link.layer] * (heard ? active_.value(link) : prior.gain[n] * link.share);
  });
  return total;
}

template <class Real>
void LayerDenoiser<Real>::finish(const ChannelPrior& prior, const Cavities& cavities,
                                 const Posterior* start, Posterior& result) {
  if (start) result.copy_channels(*start);
  if (layers_.network) {
    return team_.share(prior.gain.size(), [&](Id n) {
      const LinkList links = layers_.network->links(n);
      if (!start || (!links.empty() && cavities.value(links[0]) > 0)) {
        gather(prior, cavities, n, result);
      }
    });
  }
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

template <class Real>
void LayerDenoiser<Real>::gather(const ChannelPrior& prior, const Cavities& cavities, Id n,
                                 Posterior& result) const {
  const auto write = [&]<class Stored>(const Panel<Stored>& rows) {
    for (const Link& link : layers_.network->links(n)) {
      with_width(link.width, [&]<int Width> {
        rows.template reals<Width>(n, link.column, link.width) =
            active_.template vector<Width>(link).template cast<Stored>();
      });
      if (result.snr.size() > 0) {
        result.snr(n, link.place) = prior.gain[n] * link.share * cavities.value(link);
      }
    }
  };
  std::visit(write, result.channels);
  result.variance[n] = variance(prior, cavities, n);
}

template class LayerDenoiser<float>;
template class LayerDenoiser<double>;

}  // namespace grantfree::receiver
