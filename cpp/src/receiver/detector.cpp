#include "receiver/detector.hpp"

namespace grantfree::receiver {
namespace {

bool asks_to_learn(const ReceiverOptions& options) {
  return options.learn.activity || options.learn.noise_variance;
}

/// A run that the user's limits cut short says nothing of the model.
bool telling(const Outcome& outcome, const Effort& effort) {
  return outcome.settled() || (outcome.status == Status::iteration_limit && !effort.spent());
}

}  // namespace

Detector::Detector(Context context, const Subspace& subspace)
    : context_(std::move(context)),
      stated_(compressed(subspace.prior, context_.pilots.length())),
      first_group_(subspace.first_group),
      first_device_(subspace.first_device),
      map_(context_, subspace, stated_.channels.coordinates),
      writer_(context_.pilots, map_),
      layers_(stated_.channels),
      selector_(context_, stated_, layers_),
      review_(context_, stated_, layers_, selector_.plan()),
      decider_(context_, stated_, first_group_),
      structure_(context_, stated_),
      posterior_(context_, stated_) {
  const ReceiverOptions& options = context_.options;
  if (!asks_to_learn(options) && options.algorithm != Algorithm::automatic) return;
  learner_ = std::make_unique<SlotLearner>(
      stated_,
      asks_to_learn(options) ? options.learn : Learning{.activity = true, .noise_variance = true});
  trial_ = std::make_unique<Posterior>(context_, stated_);
}

bool Detector::update(const Prior& replacement) {
  Prior prior = compressed(replacement, context_.pilots.length());
  if (prior.channels.coordinates != stated_.channels.coordinates) return false;
  // The layers of correlated groups and of networks depend on the gains, as do a grid's bases.
  const bool isotropic = !context_.pilots.grid() && prior.channels.isotropic() &&
                         stated_.channels.isotropic() && prior.groups() == stated_.groups();
  if (!(isotropic || prior.channels.same_as(stated_.channels)) || !selector_.update(prior)) {
    return false;
  }
  review_.update(prior);
  stated_ = std::move(prior);
  return true;
}

void Detector::detect(const Slot& slot, const Budget& budget, double unit,
                      const DeviceBuffers& result, double* activity) {
  const Slot* projected = map_.project(slot);
  const Prior& prior = infer(projected ? *projected : slot, budget);
  writer_.write_beliefs(posterior_, prior.activity, result);
  decider_.decide(posterior_, *beliefs_, prior.activity, result.llr, result.active);
  if (Search* search = selector_.search()) {
    search->complete_channels(prior, result.active, posterior_);
  }
  for (Index g = first_group_; const auto& group : stated_.activity.groups()) {
    activity[g++] = estimate_activity(group, posterior_);
  }
  if (result.error_variance) {
    writer_.write_errors(posterior_, selector_.fitted() ? *selector_.fitted() : prior, unit,
                         result);
  }
}

double Detector::sample_channel(Index sender, double unit, Complex* row) {
  const Layout layout = stated_.layout();
  const Id choice = layout.best(posterior_.llr, Id(sender * layout.width() - first_device_));
  Index path = 0;
  const double norm = context_.pilots.norms().segment(choice, layout.paths).maxCoeff(&path);
  map_.embed(posterior_, Id(choice + path), unit, row);
  return norm * norm;
}

const Prior& Detector::infer(const Slot& slot, const Budget& budget) {
  Effort effort{budget};
  const Outcome& outcome = posterior_.outcome;
  const bool asked = asks_to_learn(context_.options),
             watchful = learner_ && learner_->learns_noise() && stated_.noise_is_stated;
  selector_.begin(slot, stated_, effort, posterior_, watchful);
  const bool doubted =
      learner_ && telling(outcome, effort) && !selector_.misjudges_levels() &&
      (contradicts_levels(posterior_, stated_) || suggests_more_noise(posterior_, stated_));
  if (!asked && !doubted) selector_.improve(slot, stated_, effort, posterior_);
  const Prior& prior = asked || doubted ? learn(slot, effort) : stated_;
  const bool mismatch =
      (!asked && &prior != &stated_) || (telling(outcome, effort) && contradicts(prior));
  const Prior& tested = selector_.fitted() ? *selector_.fitted() : prior;
  review(slot, tested, budget);
  report_ = {.status = outcome.status,
             .converged = outcome.status == Status::converged,
             .algorithm = outcome.algorithm,
             .attempts = effort.attempts,
             .iterations = effort.iterations,
             .mismatch = mismatch,
             .noise_variance = outcome.noise * outcome.residual_ratio()};
  return prior;
}

void Detector::review(const Slot& slot, const Prior& prior, const Budget& budget) {
  const ReceiverOptions& options = context_.options;
  const bool automatic = options.algorithm == Algorithm::automatic;
  review_.apply(slot, prior, budget, automatic, posterior_);
  beliefs_ = &posterior_;
  if (options.false_alarm.empty()) return;
  Posterior* const second = selector_.calibrate(slot, prior, budget, posterior_);
  if (!second || automatic || !options.known_gains) return;
  // A named algorithm's own probabilities are too sure of themselves to count false alarms by.
  review_.apply(slot, prior, budget, true, *second);
  if (second->outcome.status == Status::time_limit) posterior_.outcome.status = Status::time_limit;
  beliefs_ = second;
}

const Prior& Detector::learn(const Slot& slot, Effort& effort) {
  const Prior& learnt = learner_->start(stated_);
  const Posterior* last = &posterior_;
  const auto probe = [&] {
    selector_.probe(slot, learnt, effort, *trial_);
    last = &*trial_;
  };
  if (selector_.misjudges_levels() && !effort.spent()) probe();
  // Unless asked to learn, the model stands as soon as it agrees with what a probe finds.
  const auto agrees = [&] {
    return !asks_to_learn(context_.options) && !contradicts_levels(*last, stated_);
  };
  int rounds = 0;
  while (rounds < tuning::learning::most_rounds && last->has_channels() &&
         learner_->step(stated_, *last)) {
    ++rounds;
    if (effort.spent()) break;
    probe();
    if (agrees()) break;
  }
  const bool stands = rounds == 0 || !last->has_channels() || agrees();
  const Prior& prior = stands ? stated_ : learnt;
  const bool stopped = posterior_.outcome.status == Status::inconsistent;
  if (stands && !stopped) {
    selector_.improve(slot, prior, effort, posterior_);
    return prior;
  }
  if (!effort.spent() && (stands || selector_.misjudges_levels())) {
    selector_.begin(slot, prior, effort, *trial_);
  }
  // What the limits cut short may be far worse than the first result.
  if (effort.spent()) {
    effort.mark(posterior_.outcome);
    return stated_;
  }
  std::swap(posterior_, *trial_);
  selector_.improve(slot, prior, effort, posterior_);
  return prior;
}

bool Detector::contradicts(const Prior& prior) {
  const ReceiverOptions& options = context_.options;
  if (options.known_gains && contradicts_gains(posterior_, prior.channels)) return true;
  // Maximum likelihood always finds too many devices and too little noise.
  if (options.algorithm == Algorithm::covariance_ml) {
    return posterior_.outcome.status == Status::inconsistent;
  }
  return contradicts_levels(posterior_, prior) || structure_.fails(posterior_, prior);
}

}  // namespace grantfree::receiver
