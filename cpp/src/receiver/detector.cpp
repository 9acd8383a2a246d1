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
      solver_(context_, layers_),
      learner_(stated_, context_) {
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
  Report report;
  const bool learning = options.learn.activity || options.learn.noise_variance;
  const Outcome first = learning ? learn(slot, report) : solver_.first_attempt(slot, report);
  const Outcome outcome = solver_.conclude(slot, first, report);
  report.converged = report.status == Status::converged;
  report.noise_variance = outcome.noise * outcome.residual_ratio();
  effective_noise_ = receiver::effective_noise(outcome, context_);

  const Prior& prior = context_.prior;
  const Eigen::VectorXd& probability = solver_.probability();
  report.mismatch =
      report.status <= (options.max_iterations ? Status::inconsistent : Status::iteration_limit) &&
      contradicts_model(outcome);

  decide(decisions.active);
  std::copy_n(solver_.llr().data(), prior.devices(), decisions.llr);
  std::copy_n(probability.data(), prior.devices(), decisions.probability);
  for (Index g = 0; g < std::ssize(prior.groups); ++g) {
    decisions.activity[g] = estimate_activity(stated_.groups[g], probability);
  }
  return report;
}

bool Detector::contradicts_model(const Outcome& outcome) const {
  const Eigen::VectorXd& probability = solver_.probability();
  if (context_.options.known_gains &&
      contradicts_gains(outcome, context_, probability, estimator()->channels())) {
    return true;
  }
  // Maximum likelihood always finds too many devices and too little noise.
  if (context_.options.algorithm == Algorithm::covariance_ml) {
    return outcome.status == Status::inconsistent;
  }
  return (context_.noise_is_stated && contradicts_noise(outcome, context_.prior)) ||
         contradicts_activity(context_.prior, probability);
}

Outcome Detector::learn(const Slot& slot, Report& report) {
  context_.prior = stated_;
  learner_.reset();
  constexpr int most_rounds = 12;
  for (int round = 1;; ++round) {
    const Outcome outcome = solver_.attempt_to_learn(slot, report);
    if (round == most_rounds || !estimator() || solver_.out_of_budget(slot, report) ||
        !learner_.step(outcome, solver_.probability(), context_.prior)) {
      const bool stood_in = context_.options.algorithm == Algorithm::covariance_ml &&
                            report.algorithm == Algorithm::ep;
      return stood_in && !solver_.out_of_budget(slot, report) ? solver_.first_attempt(slot, report)
                                                              : outcome;
    }
  }
}

void Detector::decide(bool* active) {
  const Prior& prior = context_.prior;
  const std::vector<double>& thresholds = context_.options.threshold;
  Estimator* const source = solver_.estimator();
  const Eigen::VectorXd& llr = solver_.llr();
  for (Index g = 0; g < std::ssize(prior.groups); ++g) {
    const Index first = prior.groups[g].first, end = first + prior.groups[g].count;
    if (tests_.empty()) {
      const double threshold =
          thresholds.empty() ? -prior.log_odds[first] : of_group(thresholds, first_group_ + g);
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
