#include "receiver/detector.hpp"

#include <cmath>

#include "receiver/diagnosis.hpp"

namespace grantfree::receiver {
namespace {

double of_group(const std::vector<double>& values, Index group) {
  return values[values.size() == 1 ? 0 : group];
}

}  // namespace

Detector::Detector(Context context, Index first_group)
    : context_(std::move(context)),
      stated_(context_.prior),
      first_group_(first_group),
      layers_(stated_),
      solver_(context_, layers_) {
  const std::vector<double>& rates = context_.options.false_alarm;
  for (Index g = 0; g < std::ssize(stated_.groups) && !rates.empty(); ++g) {
    tests_.emplace_back(of_group(rates, first_group + g), layers_);
  }
}

bool Detector::update(const Prior& prior) {
  if (!prior.same_modes(stated_)) return false;
  context_.prior = stated_ = prior;
  return solver_.precise_enough();
}

Report Detector::detect(const Slot& slot, const Decisions& decisions) {
  const ReceiverOptions& options = context_.options;
  const bool learning = options.learn.activity || options.learn.noise_variance;
  if (learning) context_.prior = stated_;

  Report report;
  Outcome outcome = solver_.solve(slot, report);
  constexpr int most_rounds = 12;
  for (int round = 0; learning && round < most_rounds; ++round) {
    if (!estimator() || solver_.out_of_budget(slot, report) || !learn(outcome)) break;
    outcome = solver_.solve(slot, report);
  }
  report.converged = report.status == Status::converged;
  report.noise_variance = outcome.noise * outcome.residual_ratio();
  effective_noise_ = receiver::effective_noise(outcome, context_);

  const Prior& prior = context_.prior;
  const Eigen::VectorXd& probability = solver_.probability();
  report.mismatch =
      report.status <= Status::inconsistent &&
      ((context_.noise_is_stated && contradicts_noise(outcome, prior)) || contradicts_activity(prior, probability) ||
       (options.known_gains && contradicts_gains(outcome, context_, probability, estimator()->channels())));

  decide(slot, outcome, decisions.active);
  std::copy_n(solver_.llr().data(), prior.devices(), decisions.llr);
  std::copy_n(probability.data(), prior.devices(), decisions.probability);
  for (Index g = 0; g < std::ssize(prior.groups); ++g) decisions.activity[g] = estimated_activity(g);
  return report;
}

double Detector::estimated_activity(Index g) const {
  // The stated activity counts as one more active device among as many as that takes, so that an
  // empty slot does not make detection impossible.
  const Population& group = stated_.groups[g];
  if (group.activity == 0) return 0;
  return (solver_.probability().segment(group.first, group.count).sum() + 1) / (group.count + 1 / group.activity);
}

bool Detector::learn(const Outcome& outcome) {
  const Learning& wanted = context_.options.learn;
  Prior& prior = context_.prior;
  // The residual's energy over its degrees of freedom gets there much sooner than plain EM.
  const double noise = wanted.noise_variance
                           ? std::max(1e-6, outcome.noise * std::clamp(outcome.residual_ratio(), 0.1, 10.0))
                           : prior.noise;
  bool moved = std::abs(std::log(noise / prior.noise)) > KNOB("LN", 0.05) + 0.5 / std::sqrt(outcome.freedom() + 100);
  for (Index g = 0; wanted.activity && g < std::ssize(prior.groups); ++g) {
    const double activity = prior.groups[g].activity;
    moved = moved || std::abs(estimated_activity(g) - activity) > 0.1 * activity;
  }
  if (!moved) return false;
  prior.noise = noise;
  for (Index g = 0; wanted.activity && g < std::ssize(prior.groups); ++g) {
    prior.set_activity(prior.groups[g], std::min(1.0, estimated_activity(g)));
  }
  return true;
}

void Detector::decide(const Slot& slot, const Outcome& outcome, bool* active) {
  const Prior& prior = context_.prior;
  const std::vector<double>& thresholds = context_.options.threshold;
  Estimator* const source = tests_.empty() ? nullptr : solver_.resolve_noise(slot, outcome);
  const Eigen::VectorXd& llr = solver_.llr();
  for (Index g = 0; g < std::ssize(prior.groups); ++g) {
    const Index first = prior.groups[g].first, end = first + prior.groups[g].count;
    if (tests_.empty()) {
      const double threshold = thresholds.empty() ? -prior.log_odds[first] : of_group(thresholds, first_group_ + g);
      for (Index n = first; n < end; ++n) active[n] = llr[n] > threshold;
      continue;
    }
    for (Index n = first; n < end; ++n) {
      if (source) source->mode_snr(n, tests_[g].snr());
      active[n] = source && tests_[g].passes(llr[n]);
    }
  }
}

}  // namespace grantfree::receiver
