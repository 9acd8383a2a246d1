#include "receiver/selection/merger.hpp"

namespace grantfree::receiver {

using namespace tuning::merging;

Merger::Merger(const Context& context, const Prior& prior, const Layers& layers,
               GaussianModel& model)
    : context_(context), model_(model) {
  if (layers.loss > 0) joint_.emplace(context, prior.channels);
}

void Merger::merge(const Slot& slot, const Prior& prior, Posterior& result, Posterior& other) {
  if (!other.has_channels()) return;
  if (!result.has_channels()) return std::swap(result, other);
  const auto bonus = [&](const Outcome& outcome) {
    const bool exact = outcome.algorithm == Algorithm::ep && !joint_;
    if (outcome.status != Status::converged) return 0.0;
    return exact ? exact_bonus + result.doubt() : settled_bonus;
  };
  const double nats =
      lead(slot, prior, result, other) + bonus(other.outcome) - bonus(result.outcome);
  const double log_odds = nats / (joint_ ? layered_temperature : temperature);
  if (log_odds > 0) std::swap(result, other);
  if (!(std::abs(log_odds) < decisive)) return;
  result.blend(other, -std::abs(log_odds), prior);
  result.complete(context_, prior);
}

double Merger::lead(const Slot& slot, const Prior& prior, const Posterior& result,
                    const Posterior& other) {
  const auto claimed = [&](double least) {
    return prior.activity.information(other.probability, least) -
           prior.activity.information(result.probability, least);
  };
  if (const auto ours = joint_ ? (*joint_)(slot, prior, result.probability) : std::nullopt) {
    if (const auto theirs = (*joint_)(slot, prior, other.probability)) {
      return *theirs - *ours - claimed(tuning::joint::least_probability);
    }
  }
  return model_.log_likelihood(slot, prior, other.power) -
         model_.log_likelihood(slot, prior, result.power) - claimed(tuning::least_reported);
}

}  // namespace grantfree::receiver
