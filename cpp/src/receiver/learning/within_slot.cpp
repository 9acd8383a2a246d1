#include "receiver/learning/within_slot.hpp"

#include <cmath>
#include <utility>

#include "receiver/decisions/mismatch.hpp"

namespace grantfree::receiver {

using namespace tuning::learning;

double estimate_activity(const ActivityPrior::GroupActivity& stated, const Posterior& posterior) {
  if (stated.activity == 0) return 0;
  return (posterior.active(stated) + 1) /
         (posterior.layout.senders(stated).count + 1 / stated.activity);
}

SlotLearner::SlotLearner(const Prior& stated, const Learning& wanted)
    : prior_(stated), wanted_(wanted), activity_(stated.activity.groups().size()) {}

const Prior& SlotLearner::start(const Prior& stated) {
  lowered_ = false;
  first_ = true;
  noise_ = {};
  std::ranges::fill(activity_, Stride{});
  return prior_ = stated;
}

double SlotLearner::Stride::take(double wanted) {
  // Steps that shrink by the ratio r add up to 1 / (1 - r) of the last.
  const double ratio = last == 0 ? 0 : wanted / last;
  length = std::clamp(length / (1 - std::min(ratio, most_ratio)), least_stride, most_stride);
  last = wanted;
  return std::exp(std::clamp(length * wanted, -most_step, most_step));
}

bool SlotLearner::step(const Prior& stated, const Posterior& posterior) {
  // Steps are logs. The residual's energy over its degrees of freedom is a much longer one than
  // EM's.
  const Outcome& outcome = posterior.outcome;
  const double noise_step =
      wanted_.noise_variance ? std::log(std::max(outcome.residual_ratio(), least_residual)) : 0;
  const auto activity = [&](Index g) { return prior_.activity.groups()[g].activity; };
  const auto activity_step = [&](Index g) {
    if (!wanted_.activity || activity(g) == 0) return 0.0;
    return std::log(estimate_activity(stated.activity.groups()[g], posterior) / activity(g));
  };
  const bool surplus = suggests_more_noise(posterior, prior_) ||
                       (contradicts_levels(posterior, prior_) &&
                        (noise_step > 0 || posterior.active() > prior_.activity.expected()));
  if (std::exchange(first_, false) && wanted_.noise_variance && surplus) {
    prior_.noise = overshoot * outcome.noise;
    return true;
  }
  // With few antennas, too high a noise can hold a run in a state where the noise cannot be seen.
  const bool hidden = prior_.antennas() < tuning::many_antennas &&
                      outcome.freedom() < hidden_freedom * outcome.samples &&
                      noise_step < hidden_deviations / std::sqrt(outcome.samples);
  if (wanted_.noise_variance && hidden && !std::exchange(lowered_, true)) {
    prior_.noise /= hidden_drop;
    return true;
  }
  bool far = !hidden && std::abs(noise_step) * noise_.length > noise_tolerance &&
             (noise_step > 0 || prior_.noise > least_noise);
  for (Index g = 0; g < std::ssize(activity_); ++g) {
    far = far || std::abs(activity_step(g)) * activity_[g].length > activity_tolerance;
  }
  if (!far) return false;

  if (wanted_.noise_variance && !hidden) prior_.noise = outcome.noise * noise_.take(noise_step);
  for (Index g = 0; g < std::ssize(activity_); ++g) {
    const double halfway_to_one = (1 + activity(g)) / 2;
    prior_.activity.set(
        g, std::min(halfway_to_one, activity(g) * activity_[g].take(activity_step(g))));
  }
  return true;
}

}  // namespace grantfree::receiver
