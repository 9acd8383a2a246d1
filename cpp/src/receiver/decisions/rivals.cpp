#include "receiver/decisions/rivals.hpp"

#include <cmath>
#include <limits>

#include "numerics/contour.hpp"

namespace grantfree::receiver {
namespace {

using namespace tuning::rivals;

constexpr double infinity = std::numeric_limits<double>::infinity();

/// One of two devices in a layer: its site's variance g, its cavity's precision m, w = 1 + g m, and
/// the energy of its cavity's output z.
struct Side {
  /// How much its llr rises if the other's site goes too. With c = f^H K^-1 f', `overlap` is |c|^2
  /// and `cross` is Re c z^H z'. The precision becomes (m + g' |c|^2 w w') / d, and the output
  /// (z + c w g' z') / d.
  double rise_without(const Side& other, double overlap, double cross, Index modes) const {
    const double coupling = overlap * w * other.w, pull = w * other.g;
    const double d = std::max(1 - g * other.g * coupling, std::numeric_limits<double>::epsilon());
    const double freed = energy + 2 * pull * cross + pull * pull * overlap * other.energy;
    return gaussian_llr(gain, (m + other.g * coupling) / d, freed / (d * d), modes) - llr;
  }

  double gain, g, m, w, energy, llr;
};

}  // namespace

Rivals::Rivals(const Context& context, const Prior& prior, const Layers& layers)
    : context_(context),
      model_(context, prior, layers),
      filter_(context.algebra<double>(), tile_size, context.pilots.length()),
      pilots_(tile_size, context.pilots.length()),
      overlaps_(tile_size, tile_size),
      outputs_(tile_size, tile_size),
      layered_(prior.channels.coordinates),
      channel_(prior.channels.coordinates),
      llr_(prior.devices()),
      rival_rise_(tile_size, prior.devices()),
      holder_rise_(tile_size, prior.devices()),
      kept_(prior.devices()),
      won_(prior.devices()) {
  for (auto* list : {&holders_, &challengers_, &heard_, &winners_}) list->reserve(prior.devices());
}

Rivals::Contested Rivals::contest(const Slot& slot, const Prior& prior, DeviceList devices,
                                  const Posterior& posterior) {
  holders_.clear();
  challengers_.clear();
  for (const Id n : devices) {
    if (std::isinf(prior.activity.log_odds(n))) continue;
    if (posterior.probability[n] > confident) holders_.push_back(n);
    if (posterior.probability[n] <= 0.5) challengers_.push_back(n);
  }
  kept_.setConstant(infinity);
  won_.setZero();
  if (holders_.empty() || challengers_.empty()) return {};
  model_.start(slot, prior, posterior.power);
  model_.visit(prior, devices, llr_);

  Contested contested;
  for_each_tile(holders_, [&](DeviceList holders) {
    rival_rise_.topRows(std::ssize(holders)).setZero();
    holder_rise_.topRows(std::ssize(holders)).setZero();
    for (Index l = 0; l < model_.layers.count; ++l) compare(prior.channels, holders, l);
    for (Index row = 0; row < std::ssize(holders); ++row) {
      // Only the odds that the holder's absence creates: the rival's probability has the rest.
      const Id n = holders[row];
      const auto for_rivals = [&](auto action) {
        for (const Id m : challengers_) {
          const double rise = rival_rise_(row, m);
          if (rise <= 0) continue;
          const double lead = llr_[m] + prior.activity.log_odds(m) + rise -
                              (llr_[n] + prior.activity.log_odds(n) + holder_rise_(row, m));
          if (lead > negligible_odds) action(m, lead + std::log(-std::expm1(-rise)));
        }
      };
      double odds = -infinity;
      for_rivals([&](Id, double lead) { odds = log_sum(odds, lead); });
      const bool rough = model_.layers.loss > 0;
      kept_[n] = rough ? std::max(-odds, least_layered_odds) : -odds;
      const auto lost_at = [&](double kept) {
        return std::max(0.0, posterior.probability[n] - 1 / (1 + std::exp(-kept)));
      };
      const double lost = lost_at(kept_[n]);
      if (lost > 0 && !rough) {
        for_rivals([&](Id m, double lead) { won_[m] += lost * std::exp(lead - odds); });
      }
      contested.energy += lost_at(-odds) * posterior.channel_energy(n);
      contested.devices += lost_at(-odds) / std::ssize(holders_);
    }
  });
  double total = std::numeric_limits<double>::min();
  for (Id n = 0; n < prior.devices(); ++n) {
    if (posterior.probability[n] > 0.5) {
      total += posterior.probability[n] * posterior.channel_energy(n);
    }
  }
  contested.energy /= total;
  return contested;
}

void Rivals::compare(const ChannelPrior& prior, DeviceList holders, Index l) {
  const auto& cavities = model_.cavities;
  const Index count = std::ssize(holders), width = model_.layers.modes(model_.layers.width);
  if (std::ranges::none_of(holders, [&](Id n) { return cavities.scalar(n, l) > 0; })) return;
  const auto describe = [&](DeviceList tile, PerTile<Side>& sides) {
    std::ranges::transform(tile, sides.begin(), [&](Id n) {
      const double gain = model_.layers.gain(prior, n, l),
                   site = model_.sites.values().scalar(n, l), precision = cavities.scalar(n, l),
                   energy = cavities.vector(model_.layers.link(prior, n, l)).square().sum();
      return Side{.gain = gain,
                  .g = site,
                  .m = precision,
                  .w = 1 + site * precision,
                  .energy = energy,
                  .llr = gaussian_llr(gain, precision, energy, width)};
    });
  };
  PerTile<Side> ours, theirs;
  describe(holders, ours);
  model_.sites.filters(holders, l, filter_.signals());
  filter_.prepare();

  heard_.clear();
  for (const Id n : challengers_) {
    if (cavities.scalar(n, l) > 0) heard_.push_back(n);
  }
  for_each_tile(heard_, [&](DeviceList tile) {
    const Index size = std::ssize(tile);
    describe(tile, theirs);
    filter_.apply(context_.pilots.gather(tile, pilots_), overlaps_.top(size).left(count));
    if (width > 1) {
      context_.algebra<double>().dots({.a = cavities.rows.pick(tile),
                                       .b = cavities.rows.pick(holders),
                                       .c = outputs_.top(size).left(count)});
    }
    for (Index row = 0; row < count; ++row) {
      for (Index i = 0; ours[row].m > 0 && i < size; ++i) {
        const Side &a = ours[row], &b = theirs[i];
        const double overlap = Eigen::numext::abs2(overlaps_[i][row]);
        if (a.g * overlap * a.w * b.w < least_coupling * b.m) continue;
        const Complex outputs =
            width > 1 ? outputs_[i][row]
                      : times(std::conj(cavities.rows[tile[i]][l]), cavities.rows[holders[row]][l]);
        const double cross = times(overlaps_[i][row], outputs).real();
        rival_rise_(row, tile[i]) += b.rise_without(a, overlap, cross, width);
        holder_rise_(row, tile[i]) += a.rise_without(b, overlap, cross, width);
      }
    }
  });
}

void Rivals::concede(const Slot& slot, const Prior& prior, DeviceList devices,
                     Posterior& posterior) {
  winners_.clear();
  for (const Id n : devices) {
    const double log_odds = prior.activity.log_odds(n),
                 p = std::min(posterior.probability[n] + won_[n], confident);
    double& llr = posterior.llr[n];
    if (kept_[n] < infinity) llr = std::min(llr, kept_[n] - log_odds);
    if (won_[n] > 0) llr = std::max(llr, std::log(p / (1 - p)) - log_odds);
    if (won_[n] > std::max(posterior.probability[n], tuning::least_probability)) {
      winners_.push_back(n);
    }
  }
  posterior.complete(context_, prior);
  if (winners_.empty()) return;

  // Under the new powers, E[s] is power f^H K^-1 Y, and f^H K^-1 Y is z / (1 + g m).
  model_.start(slot, prior, posterior.power);
  model_.visit(prior, winners_, llr_);
  const Layers& layers = model_.layers;
  for (const Id n : winners_) {
    for (Index m = 0; m < layered_.size(); ++m) {
      const Index l = m / layers.width;
      const double precision = model_.cavities.scalar(n, l),
                   site = model_.sites.values().scalar(n, l);
      layered_[m] = precision > 0 ? layers.gain(prior.channels, n, l) / (1 + site * precision) *
                                        model_.cavities.rows[n][m]
                                  : 0;
    }
    if (layers.basis.size() > 0) channel_.noalias() = layers.basis * layered_;
    posterior.set_channel(n, layers.basis.size() > 0 ? channel_.data() : layered_.data());
    posterior.variance[n] = model_.denoiser.variance(prior.channels, model_.cavities, n);
  }
}

}  // namespace grantfree::receiver
