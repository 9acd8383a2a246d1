#include "receiver/selection/selector.hpp"

#include <cmath>

#include "receiver/algorithms/amp.hpp"
#include "receiver/algorithms/ep.hpp"

namespace grantfree::receiver {
namespace {

using namespace tuning::selection;

/// The variance of the devices' own noise levels around the mean, 1 / (free pilot symbols), over
/// that of their statistics, 1 / antennas. It is what AMP ignores.
double noise_spread(const Outcome& outcome, double antennas) {
  return antennas * antennas / outcome.freedom();
}

}  // namespace

Selector::Selector(const Context& context, const Prior& prior)
    : context_(context), layers_(prior.channels), plan_(plan_for(prior)), power_(prior.devices()) {
  const ReceiverOptions& options = context.options;
  const bool ml = options.algorithm == Algorithm::covariance_ml;
  single_ = context.pilots.single() && !ml &&
            prior.dynamic_range(context.pilots.length()) < tuning::gaussian::single_range;
  if (!ml && options.algorithm != Algorithm::ep) amp_ = make_amp(context, prior);
  if (plan_.affords_exact) single_ ? set_up_exact<float>(prior) : set_up_exact<double>(prior);
  if (ml) covariance_ml_ = std::make_unique<CovarianceMl>(context, prior, *gaussian_);
  if ((ml && options.known_gains) || context.pilots.length() <= tuning::ambiguity::short_pilots) {
    ambiguity_.emplace(context, prior, layers_);
  }
}

template <class Real>
void Selector::set_up_exact(const Prior& prior) {
  auto model = std::make_unique<LayeredModel<Real>>(context_, prior, layers_);
  ep_ = std::make_unique<Ep<Real>>(context_, prior, *model);
  gaussian_ = std::move(model);
  rival_.emplace(context_, prior);
  if (layers_.loss > 0) linear_mmse_.emplace(context_, prior.channels);
}

Plan Selector::plan_for(const Prior& prior) const {
  Sizes sizes{.pilot_length = context_.pilots.length(),
              .antennas = prior.antennas(),
              .layers = layers_.count,
              .layer_loss = layers_.loss,
              .audible = prior.audible()};
  for (const GroupChannels& group : prior.channels.groups) {
    sizes.modes += group.count * (layers_.count == 1 ? 1.0 : prior.channels.rank(group));
  }
  return make_plan(sizes, context_.options);
}

bool Selector::suits(const Prior& old, const Prior& prior) const {
  return prior.channels.same_modes(old.channels) &&
         (!gaussian_ || !single_ ||
          prior.dynamic_range(context_.pilots.length()) < tuning::gaussian::single_range);
}

void Selector::first_attempt(const Slot& slot, const Prior& prior, Effort& effort,
                             Posterior& result) {
  if (plan_.count > 2 && prior.antennas() >= tuning::many_antennas) plan_ = plan_for(prior);
  run(plan_.attempts()[0], slot, prior, effort, result);
}

void Selector::attempt_to_learn(const Slot& slot, const Prior& prior, Effort& effort,
                                Posterior& result) {
  if (!covariance_ml_ || !context_.options.known_gains)
    return first_attempt(slot, prior, effort, result);
  Attempt attempt = plan_.attempts()[0];
  attempt.algorithm = Algorithm::ep;
  run(attempt, slot, prior, effort, result);
}

void Selector::conclude(const Slot& slot, const Prior& prior, Effort& effort, Posterior& result) {
  const Outcome& outcome = result.outcome;
  const auto from_amp = [&] {
    return outcome.algorithm == Algorithm::amp && result.has_channels();
  };
  const bool doubtful =
      from_amp() && plan_.ep_is_better &&
      noise_spread(outcome, prior.antennas()) > doubtful_spread &&
      result.doubt() > least_doubt + doubt_per_device * result.probabilities().sum();
  // Where EP is dear, a large residual alone is more likely the model's fault than the run's.
  const bool failed = plan_.ep_is_cheap ? outcome.status != Status::converged : !outcome.settled();
  if (plan_.count > 1 && (failed || doubtful) && !effort.spent())
    recover(slot, prior, effort, result);

  // A false-alarm rate is met only against each device's own noise, which AMP does not know.
  const bool noise_differs = layers_.loss < tuning::layers::lossy &&
                             (plan_.ep_is_cheap || layers_.count > 1 ||
                              noise_spread(outcome, prior.antennas()) > false_alarm_spread);
  bool layered = result.has_channels() && !from_amp();
  if (!context_.options.false_alarm.empty() && rival_ && from_amp() && noise_differs) {
    gaussian_->evaluate(slot, prior, result.power, *rival_);
    if ((layered = rival_->has_channels())) {
      rival_->outcome = outcome;
      std::swap(result, *rival_);
    }
  }
  if (layered && linear_mmse_ && !effort.budget.late()) refine_channels(slot, prior, result);
  if (ambiguity_ && outcome.status == Status::converged && !effort.budget.late() &&
      ambiguity_->found(slot, covariance_ml_ ? covariance_ml_->tested(prior) : prior, result)) {
    result.outcome.status = Status::ambiguous;
  }
}

void Selector::recover(const Slot& slot, const Prior& prior, Effort& effort, Posterior& result) {
  auto attempts = plan_.attempts().subspan(1);
  if (attempts[0].algorithm == Algorithm::amp) {
    run(attempts[0], slot, prior, effort, result);
    attempts = attempts.subspan(1);
  }
  const Outcome &amp = result.outcome, &ep = rival_->outcome;
  const double least_evidence =
      evidence(slot, prior, result) - evidence_margin * (1 + result.doubt());
  for (const Attempt& attempt : attempts) {
    if (effort.spent()) return;
    run(attempt, slot, prior, effort, *rival_);
    // With few antennas, an unsettled AMP is better calibrated than an unsettled EP.
    const bool last_resort =
        &attempt == &attempts.back() && !amp.settled() && ep.status <= amp.status &&
        (prior.antennas() >= tuning::many_antennas || amp.status == Status::diverged);
    const bool sound =
        ep.settled() && (ep.status == Status::converged || amp.status != Status::converged);
    if ((sound || last_resort) && evidence(slot, prior, *rival_) > least_evidence)
      return std::swap(result, *rival_);
  }
}

void Selector::run(const Attempt& attempt, const Slot& slot, const Prior& prior, Effort& effort,
                   Posterior& result) {
  Budget budget = effort.budget;
  const int left = budget.iterations ? *budget.iterations - effort.iterations : attempt.iterations;
  budget.iterations = plan_.count > 1 ? std::min(left, attempt.iterations) : left;
  Inference& inference = attempt.algorithm == Algorithm::amp  ? *amp_
                         : attempt.algorithm == Algorithm::ep ? *ep_
                                                              : *covariance_ml_;
  inference.run({slot, prior, budget, attempt.damping}, result);
  effort.attempts += 1;
  effort.iterations += result.outcome.iterations;
}

double Selector::evidence(const Slot& slot, const Prior& prior, const Posterior& posterior) {
  const auto active = posterior.probabilities() > 0.5;
  prior.channels.weigh(active.cast<double>(), power_);
  double log_prior = 0;
  for (Id n = 0; n < prior.devices(); ++n) {
    if (active[n] && std::isfinite(prior.activity.log_odds(n)))
      log_prior += prior.activity.log_odds(n);
  }
  return gaussian_->log_likelihood(slot, prior, power_) + log_prior;
}

/// The layers ignore the correlation between them, which the channels of detected devices regain.
void Selector::refine_channels(const Slot& slot, const Prior& prior, Posterior& result) {
  power_ = (result.probabilities() > tuning::least_probability).select(result.power, 0);
  if (!linear_mmse_->solve(slot, prior.noise, power_, refinement_tolerance, refinement_iterations))
    return;
  const auto estimates = linear_mmse_->estimates().matrix();
  for (Index row = 0; const Id n : linear_mmse_->devices()) {
    if (result.probability[n] > 0.5)
      result.set_channel(n, &estimates(row, 0), 1 / result.probability[n]);
    ++row;
  }
}

}  // namespace grantfree::receiver
