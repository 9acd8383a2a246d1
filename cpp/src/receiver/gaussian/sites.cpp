#include "receiver/gaussian/sites.hpp"

#include <limits>

namespace grantfree::receiver {

template <class Real>
Sites<Real>::Sites(const Context& context, Index devices, const Layers& layers)
    : roster(context, devices, layers),
      resting(devices),
      pilots_(context.pilots),
      layers_(layers),
      slack_(context.slack()),
      algebra_(context.variant, roster.threads() > 1 ? alone_ : context.team),
      exact_(context.algebra<double>()),
      sites_(devices, layers),
      white_(layers.count),
      own_excess_(layers.scalars(devices)),
      own_white_(layers.scalars(devices)),
      adjoint_basis_(layers.basis.rows(), layers.basis.rows()),
      rotated_(layers.basis.rows(), pilots_.length()) {
  for (Index i = 0; i < roster.threads(); ++i) {
    Worker& own = workers_.emplace_back(pilots_.length(), layers.width);
    own.due.reserve(devices);
    if (!pilots_.layout().plain()) {
      own.siblings = std::make_unique<Siblings<Real>>(algebra_, pilots_, layers);
    }
  }
  for (Index l = 0; l < layers.count; ++l) {
    systems_.emplace_back(algebra_, worker(l).work, layers.width_of(l), layers.omitted);
  }
  adjoint_basis_.matrix() = layers.basis.adjoint();
  present_.reserve(devices);
}

template <class Real>
void Sites<Real>::start(const Slot& slot, const Prior& prior, const Eigen::VectorXd& power,
                        double faint) {
  const bool rotate = layers_.basis.size() > 0;
  if (rotate) exact_.multiply({.a = adjoint_basis_, .b = slot.received, .c = rotated_});
  noise_ = slot.resolvable(
      prior.noise, tuning::gaussian::rounding_margin * std::numeric_limits<Real>::epsilon());
  for (Worker& own : workers_) own.work.multiplications = 0;
  joint = true;
  std::ranges::fill(resting, false);
  own_white_.setZero();
  own_excess_.setZero();
  sites_.scalar.setZero();
  sites_.rows.clear();
  present_.clear();
  for (Id n = 0; n < prior.devices(); ++n) {
    if (power[n] > tuning::gaussian::least_site * std::min(noise_, prior.channels.gain[n])) {
      present_.push_back(n);
    }
  }
  roster.visit(prior.channels, present_, noise_, [&](Index l, LinkList links) {
    white_[l] = {.thermal = noise_ + prior.background[l]};
    Worker& own = worker(l);
    own.due.clear();
    for (const Link& link : links) {
      const double variance = power[link.device] * link.share;
      variance > faint ? own.due.push_back(link) : whiten(link, variance);
    }
    systems_[l].reset(rotate ? rotated_ : slot.received, layers_.first(l), white_[l].total());
    for_each_tile(own.due, [&](LinkList tile) {
      for (Index i = 0; const Link& link : tile) {
        own.added[i++] = sites_.value(link) = power[link.device] * link.share;
      }
      gather(tile);
      systems_[l].add(std::ssize(tile), own.added.data());
    });
  });
}

template <class Real>
void Sites<Real>::gather(LinkList tile) {
  const Panel<Real>& rows = worker(tile[0].layer).work.pilots;
  for (Index i = 0; const Link& link : tile) pilots_.copy(link.device, rows[i++]);
}

template <class Real>
void Sites<Real>::visit(const ChannelPrior& prior, DeviceList devices,
                        LayeredGaussians<Real>& cavities, LayerDenoiser<Real>& denoiser) {
  roster.visit(prior, devices, noise_, [&](Index, LinkList links) {
    const auto denoise = [&](LinkList tile) { denoiser.denoise_layer(prior, cavities, tile); };
    if (pilots_.layout().plain() || links.empty()) {
      return for_each_tile(links, [&](LinkList tile) {
        observe(tile, cavities);
        denoise(tile);
      });
    }
    observe_senders(prior, links, cavities, denoiser);
    for_each_tile(links, denoise);
  });
}

template <class Real>
void Sites<Real>::observe_senders(const ChannelPrior& prior, LinkList links,
                                  LayeredGaussians<Real>& cavities, LayerDenoiser<Real>& denoiser) {
  const Layout layout = pilots_.layout();
  LayerSystem<Real>& system = systems_[links[0].layer];
  Siblings<Real>& siblings = *worker(links[0].layer).siblings;
  std::vector<Link>& due = worker(links[0].layer).due;
  const double noise =
      double(pilots_.length()) * layers_.modes(links[0].width) / system.precision_trace();
  const double least_site =
      noise * std::max(slack_ * tuning::signature::least_site, tuning::gaussian::least_site);
  const auto sender_of = [&](const Link& link) { return link.device / layout.width(); };
  const auto choice_of = [&](const Link& link) { return link.device / layout.paths; };
  due.clear();
  for_each_run(links, sender_of, [&](LinkList all) {
    const size_t first = due.size();
    std::ranges::copy_if(all, std::back_inserter(due),
                         [&](const Link& link) { return !resting[link.device]; });
    const LinkList own = LinkList(due).subspan(first);
    if (!joint || own.empty() || !coupled(own, noise, cavities)) return;
    siblings.observe(own, system, sites_, least_site, cavities);
    for_each_run(own, choice_of, [&](LinkList paths) {
      if (paths.size() == 1) return;
      denoiser.add_llr(paths[0],
                       siblings.join_paths(paths, paths.data() - own.data(), prior, cavities));
    });
    due.resize(first);
  });
  for_each_tile(due, [&](LinkList tile) { observe(tile, cavities); });
}

template <class Real>
bool Sites<Real>::coupled(LinkList own, double noise,
                          const LayeredGaussians<Real>& cavities) const {
  double taken = 0;
  for (const Link& link : own) {
    const double snr = sites_.value(link) * std::max(cavities.value(link), 1 / noise);
    taken += snr / (1 + snr);
  }
  // Interference makes even orthogonal columns overlap, as unrelated ones do by chance.
  const Index length = pilots_.length();
  const bool close = pilots_.grid() || length <= tuning::signature::short_pilots;
  return taken >= slack_ * (close ? tuning::signature::least_close_coupling
                                  : tuning::signature::least_coupling * double(length));
}

template <class Real>
void Sites<Real>::observe(LinkList tile, LayeredGaussians<Real>& cavities) {
  const Index count = std::ssize(tile), l = tile[0].layer, width = tile[0].width;
  const Panel<Real>& outputs = worker(l).tile;
  PerTile<Real> precision;
  gather(tile);
  systems_[l].observe(count, precision.data(), outputs.top(count).left(width));
  with_width(width, [&]<int Width> {
    for (Index i = 0; i < count; ++i) {
      // Taking a site of variance g out of K divides f^H K^-1 by 1 - g f^H K^-1 f.
      const Link& link = tile[i];
      const double own = sites_.value(link) + own_excess_(link.row, link.cell);
      const Real without_site =
          1 / std::max<Real>(1 - own * precision[i], std::numeric_limits<Real>::epsilon());
      cavities.value(link) = precision[i] *= without_site;
      cavities.template vector<Width>(link) =
          precision[i] * sites_.template vector<Width>(link) +
          without_site * outputs.template reals<Width>(i, 0, width);
    }
  });
}

template <class Real>
void Sites<Real>::filters(DeviceList tile, Index layer, const Panel<Real>& out) {
  pilots_.gather(tile, worker(layer).work.pilots);
  systems_[layer].filters(std::ssize(tile), out);
}

template <class Real>
void Sites<Real>::commit(Index layer) {
  Worker& own = worker(layer);
  if (const Index count = std::exchange(own.moved, 0); count > 0) {
    systems_[layer].add(count, own.added.data(), own.tile.top(count).left(layers_.width_of(layer)));
  }
  systems_[layer].set_noise(white_[layer].total());
}

template <class Real>
void Sites<Real>::absorb_excess() {
  for (Index l = 0; l < layers_.count; ++l) {
    white_[l].excess = std::exchange(white_[l].next_excess, 0);
    systems_[l].set_noise(white_[l].total());
  }
}

template <class Real>
double Sites<Real>::work() const {
  double total = 0;
  for (const Worker& own : workers_) total += own.work.multiplications;
  return total;
}

template <class Real>
std::span<LayerSystem<Real>> Sites<Real>::systems() {
  roster.for_layers([&](Index l) { systems_[l].refresh(); });
  return systems_;
}

template class Sites<float>;
template class Sites<double>;

}  // namespace grantfree::receiver
