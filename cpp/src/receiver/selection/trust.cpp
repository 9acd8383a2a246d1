#include "receiver/selection/trust.hpp"

namespace grantfree::receiver {

using namespace tuning::trust;

Trust::Trust(const Context& context, const Prior& prior, double layer_loss)
    : context_(context),
      layer_loss_(layer_loss),
      twins_(context.pilots.twins()),
      plausibility_(Eigen::VectorXd::Zero(kernels::padded<double>(prior.devices()))) {}

double noise_scatter(double modes, double free_share, Index pilot_length) {
  const double length = pilot_length, free = std::clamp(free_share, 1 / length, 1.0);
  return modes * (1 - free) / (free * length);
}

double Trust::scatter(const Prior& prior, const Posterior& posterior, Index g) const {
  const ChannelPrior& channels = prior.channels;
  const double share = channels.network ? std::min(telling_points / channels.layers(), 1.0) : 1;
  return noise_scatter(share * context_.pilots.spread() * channels.rank(channels.groups[g]),
                       posterior.free_share[g], context_.pilots.length());
}

void Trust::assess(const Prior& prior, const Posterior& posterior) {
  widest_scatter_ = 0;
  for (Index g = 0; const GroupChannels& group : prior.channels.groups) {
    const double own = scatter(prior, posterior, g++);
    widest_scatter_ = std::max(widest_scatter_, own);
    group.of(plausibility_) = group.of(posterior.llr) / (1 + tempering * own);
  }
  prior.activity.probabilities(context_.algebra<double>(), plausibility_, plausibility_);
  doubt_ = posterior.doubt(plausibility_);
}

bool Trust::doubts_twins() const {
  return std::ranges::any_of(twins_, [&](const auto& twin) {
    return plausibility_[twin.device] > tuning::least_probability;
  });
}

bool Trust::expects_gain(const Posterior& posterior, double cost) const {
  return widest_scatter_ > least_scatter + scatter_per_loss * layer_loss_ &&
         doubt_ - posterior.doubt() > least_gain * cost;
}

bool Trust::meets(double false_alarm, const Prior& prior, const Posterior& posterior) const {
  if (posterior.outcome.algorithm != Algorithm::amp || context_.pilots.coherent()) return false;
  // A relative error d of the noise moves the log of the rate by d times the threshold's excess
  // over the mean of the statistic, whose square is about 2 nats (modes + nats).
  const double nats = -std::log(false_alarm);
  for (Index g = 0; const GroupChannels& group : prior.channels.groups) {
    const double modes = prior.antennas() / group.peak();
    if (scatter(prior, posterior, g++) * nats * (1 + nats / modes) > most_inflation) return false;
  }
  return true;
}

}  // namespace grantfree::receiver
