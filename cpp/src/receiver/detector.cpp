#include "receiver/detector.hpp"

#include "receiver/decisions/mismatch.hpp"

namespace grantfree::receiver {

Detector::Detector(Context context, const Subspace& subspace)
    : context_(std::move(context)),
      stated_(subspace.prior),
      first_group_(subspace.first_group),
      first_device_(subspace.first_device),
      map_(context_, subspace),
      selector_(context_, stated_),
      decider_(context_.options, stated_, first_group_),
      posterior_(context_, stated_) {
  const Learning& wanted = context_.options.learn;
  if (wanted.activity || wanted.noise_variance) learner_.emplace(stated_, wanted);
}

bool Detector::update(const Prior& prior) {
  if (!selector_.suits(stated_, prior)) return false;
  stated_ = prior;
  return true;
}

template <class Real>
void Detector::detect(const Slot& slot, const Budget& budget, double unit,
                      const DetectionBuffers<Real>& result) {
  const Index first = first_device_, antennas = map_.antennas();
  const DetectionBuffers<Real> own{.active = result.active + first,
                                   .llr = result.llr + first,
                                   .probability = result.probability + first,
                                   .channels = result.channels + first * antennas,
                                   .posterior_mean = result.posterior_mean + first * antennas,
                                   .activity = result.activity + first_group_};
  const Prior& prior = infer(map_.project(slot), budget);
  decider_.decide(posterior_, prior.activity, own.active);
  std::copy_n(posterior_.llr.data(), prior.devices(), own.llr);
  std::copy_n(posterior_.probability.data(), prior.devices(), own.probability);
  for (Index g = 0; g < prior.groups(); ++g)
    own.activity[g] = estimate_activity(stated_.activity.groups()[g], posterior_);
  map_.embed(posterior_, unit, own);
}

template void Detector::detect(const Slot&, const Budget&, double, const DetectionBuffers<float>&);
template void Detector::detect(const Slot&, const Budget&, double, const DetectionBuffers<double>&);

const Prior& Detector::infer(const Slot& slot, const Budget& budget) {
  Effort effort{budget};
  if (!learner_) selector_.first_attempt(slot, stated_, effort, posterior_);
  const Prior& prior = learner_ ? learn(slot, effort) : stated_;
  selector_.conclude(slot, prior, effort, posterior_);
  const Outcome& outcome = posterior_.outcome;
  report_ = {.status = outcome.status,
             .converged = outcome.status == Status::converged,
             .algorithm = outcome.algorithm,
             .attempts = effort.attempts,
             .iterations = effort.iterations,
             .mismatch = contradicts(posterior_, prior, context_.options),
             .noise_variance = outcome.noise * outcome.residual_ratio()};
  return prior;
}

const Prior& Detector::learn(const Slot& slot, Effort& effort) {
  const Prior& prior = learner_->start(stated_);
  int rounds = 0;
  do {
    selector_.attempt_to_learn(slot, prior, effort, posterior_);
  } while (++rounds < tuning::learning::most_rounds && posterior_.has_channels() &&
           !effort.spent() && learner_->step(stated_, posterior_));
  const bool stood_in = context_.options.algorithm == Algorithm::covariance_ml &&
                        posterior_.outcome.algorithm == Algorithm::ep;
  if (stood_in && !effort.spent()) selector_.first_attempt(slot, prior, effort, posterior_);
  return prior;
}

}  // namespace grantfree::receiver
