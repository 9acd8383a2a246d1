#include "receiver/decisions/review.hpp"

#include <numeric>

namespace grantfree::receiver {

using namespace tuning::review;

namespace {

/// With such pilots, even a named algorithm must say if its solution is one of many.
bool alike(const Pilots& pilots) {
  return pilots.length() <= tuning::short_pilots || pilots.coherent();
}

}  // namespace

Review::Review(const Context& context, const Prior& prior, const Layers& layers, const Plan& plan)
    : context_(context),
      own_covariances_(plan.own_covariances),
      layered_(layers.loss > 0),
      twins_(context.pilots, prior),
      everyone_(prior.devices()),
      power_(prior.devices()) {
  std::iota(everyone_.begin(), everyone_.end(), 0);
  for (const auto& twin : context.pilots.twins()) sharing_.push_back(twin.device);
  const Algorithm algorithm = context.options.algorithm;
  // In a network, devices with similar pilots differ in where they are heard.
  if (!plan.affords_exact || layers.network) return;
  if ((layered_ || context.pilots.grid_of_points()) && algorithm != Algorithm::amp) {
    linear_mmse_ = std::make_unique<LinearMmse>(context, prior.channels);
  }
  const bool thorough = algorithm == Algorithm::automatic || !context.options.false_alarm.empty();
  if (thorough || algorithm == Algorithm::covariance_ml || alike(context.pilots)) {
    rivals_ = std::make_unique<Rivals>(context, prior, layers);
  }
  if (thorough && prior.layout().plain() && Sampler::suits(context, prior)) {
    sampler_ = std::make_unique<Sampler>(context, prior);
  }
}

void Review::apply(const Slot& slot, const Prior& prior, const Budget& budget, bool thorough,
                   Posterior& result) {
  if (!result.has_channels()) return;
  Outcome& outcome = result.outcome;
  // A contest moves one column at a time.
  const DeviceList devices =
      rivals_ && result.layout.plain() ? suspects(result, thorough) : DeviceList();
  const bool refines =
      linear_mmse_ && outcome.algorithm != Algorithm::amp && (layered_ || outcome.off_grid);
  if ((!devices.empty() || refines) && budget.late()) {
    outcome.status = Status::time_limit;
  } else {
    const auto contested =
        devices.empty() ? Rivals::Contested{} : rivals_->contest(slot, prior, devices, result);
    if (outcome.status == Status::converged &&
        (too_contested(contested, result) || saturated(prior, result) ||
         unsupported(slot, prior, result))) {
      outcome.status = Status::ambiguous;
    }
    if (thorough && !devices.empty()) rivals_->concede(slot, prior, devices, result);
    if (thorough && sampler_ &&
        !sampler_->run({.slot = slot, .prior = prior, .budget = budget}, result)) {
      outcome.status = Status::time_limit;
    }
    if (refines) refine_channels(slot, prior, result);
  }
  twins_.equalize(context_, prior, result);
}

bool Review::too_contested(const Rivals::Contested& contested, const Posterior& posterior) const {
  const double length = context_.pilots.length();
  const bool crowded =
      length <= crowded_length && posterior.free_share.minCoeff() * length < crowded_symbols;
  return contested.energy > most_contested ||
         (crowded && contested.devices > most_contested_in_crowd);
}

bool Review::saturated(const Prior& prior, const Posterior& posterior) const {
  const double length = context_.pilots.length();
  for (Index g = 0; g < prior.groups(); ++g) {
    if (posterior.free_share[g] * length > saturated_symbols) continue;
    const double claimed =
        prior.activity.information(prior.channels.groups[g], posterior.probability);
    // With several columns there is no contest to vouch for any claim.
    const double samples = length * prior.antennas() / prior.channels.groups[g].peak();
    if (claimed > (posterior.layout.plain() ? samples : information_margin)) return true;
  }
  return false;
}

DeviceList Review::suspects(const Posterior& posterior, bool thorough) const {
  const Index length = context_.pilots.length();
  const Outcome& outcome = posterior.outcome;
  if (!thorough) return alike(context_.pilots) ? everyone_ : DeviceList();
  if (outcome.algorithm == Algorithm::amp && outcome.status != Status::converged) return {};
  const bool cramped = !own_covariances_ && outcome.algorithm != Algorithm::amp &&
                       posterior.free_share.minCoeff() * length < cramped_symbols;
  return context_.pilots.coherent() || cramped ? everyone_ : sharing_;
}

bool Review::unsupported(const Slot& slot, const Prior& prior, const Posterior& posterior) {
  const Index length = context_.pilots.length();
  const ReceiverOptions& options = context_.options;
  const bool fits_powers = options.algorithm == Algorithm::covariance_ml && options.known_gains;
  if (!rivals_ || (length > tuning::short_pilots && !fits_powers)) return false;

  // Isotropic devices show only through the T^2 real entries of Y Y^H, which cannot single out
  // more.
  const auto surprising = [&](const auto& group) {
    return group.activity < 0.5 * posterior.layout.choices &&
           group.of(posterior.probability).maxCoeff() > 0.5;
  };
  if (prior.channels.isotropic() && posterior.probabilities().sum() > length * length &&
      std::ranges::any_of(prior.activity.groups(), surprising)) {
    return true;
  }

  // A sound solution makes the slot likelier than the prior does by the information that it claims.
  prior.mean_power(power_);
  GaussianModel& model = rivals_->model();
  const double gain = model.log_likelihood(slot, prior, posterior.power) -
                      model.log_likelihood(slot, prior, power_);
  return gain <
         supported_share * prior.activity.information(posterior.probability) - information_margin;
}

void Review::refine_channels(const Slot& slot, const Prior& prior, Posterior& result) {
  const Layout layout = result.layout;
  const double missed = (1 - context_.pilots.kinship()) / result.outcome.effective_noise();
  const auto gains = [&](Id first) {
    return layout.active(result.probability, first) > 0.5 &&
           (layered_ || missed * prior.channels.gain[first] > tuning::signature::interpolated_snr);
  };
  bool wanted = false;
  for (Id first = 0; first < prior.devices(); first += layout.width()) {
    wanted = wanted || gains(first);
  }
  power_ = (result.probabilities() >
            (layered_ ? tuning::least_probability : tuning::signature::least_neighbour))
               .select(result.power, 0);
  if (!wanted || !linear_mmse_->solve(slot, prior.noise, power_, refinement_tolerance,
                                      refinement_iterations)) {
    return;
  }
  for (Id n = 0, row = 0; n < prior.devices(); ++n) {
    // A column that was left out has its part in those of its sender that were not.
    const bool solved = power_[n] > 0;
    if (gains(layout.first(n))) {
      result.set_channel(n, linear_mmse_->estimates()[solved ? row : 0],
                         solved ? 1 / result.probability[n] : 0);
    }
    row += solved;
  }
}

}  // namespace grantfree::receiver
