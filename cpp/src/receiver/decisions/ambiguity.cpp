#include "receiver/decisions/ambiguity.hpp"

#include <cmath>

#include "receiver/decisions/mismatch.hpp"

namespace grantfree::receiver {

using namespace tuning::ambiguity;

Ambiguity::Ambiguity(const Context& context, const Prior& prior, const Layers& layers)
    : length_(context.pilots.length()),
      model_(context, prior, layers),
      without_(context, prior),
      power_(prior.devices()) {}

bool Ambiguity::found(const Slot& slot, const Prior& prior, const Posterior& posterior) {
  const auto surprising = [&](const auto& group) {
    return group.activity < 0.5 && group.of(posterior.probability).maxCoeff() > 0.5;
  };
  // Isotropic devices show only through the T^2 real entries of Y Y^H, which cannot single out
  // more.
  const bool crowded = prior.channels.isotropic() &&
                       posterior.probabilities().sum() > length_ * length_ &&
                       std::ranges::any_of(prior.activity.groups(), surprising);
  return crowded || overfitted(slot, prior, posterior) ||
         (length_ <= short_pilots && contested_share(slot, prior, posterior) > most_contested);
}

bool Ambiguity::overfitted(const Slot& slot, const Prior& prior, const Posterior& posterior) {
  double information = 0;
  for (const auto& group : prior.activity.groups()) {
    for (const double p : group.of(posterior.probability))
      information += relative_entropy(p, group.activity, 1);
  }
  prior.mean_power(power_);
  const double gain = model_.log_likelihood(slot, prior, posterior.power) -
                      model_.log_likelihood(slot, prior, power_);
  return gain < supported_share * information - information_margin;
}

double Ambiguity::contested_share(const Slot& slot, const Prior& prior,
                                  const Posterior& posterior) {
  const auto probability = posterior.probabilities();
  const auto log_odds = [&](Id n) { return without_.llr[n] + prior.activity.log_odds(n); };
  double contested = 0, total = 0;
  power_ = posterior.power;
  for (Id n = 0, trials = 0; n < prior.devices() && trials < most_trials; ++n) {
    if (probability[n] <= 0.5) continue;
    const double energy = probability[n] * posterior.channel_energy(n);
    total += energy;
    if (std::isinf(prior.activity.log_odds(n))) continue;
    ++trials;
    power_[n] = 0;
    model_.evaluate(slot, prior, power_, without_);
    power_[n] = posterior.power[n];
    double odds = 1;
    for (Id other = 0; other < prior.devices(); ++other) {
      if (probability[other] <= 0.5) odds += std::exp(log_odds(other) - log_odds(n));
    }
    contested += energy * std::max(0.0, probability[n] - 1 / odds);
  }
  return total > 0 ? contested / total : 0;
}

}  // namespace grantfree::receiver
