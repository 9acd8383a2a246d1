#include "receiver/slot_learner.hpp"

#include <cmath>
#include <utility>

namespace grantfree::receiver {

double estimate_activity(const Population& stated, const Eigen::VectorXd& probability) {
  if (stated.activity == 0) return 0;
  return (probability.segment(stated.first, stated.count).sum() + 1) /
         (stated.count + 1 / stated.activity);
}

SlotLearner::SlotLearner(const Prior& stated, const Context& context)
    : stated_(stated),
      samples_(stated.antennas * context.pilots.length()),
      wanted_(context.options.learn),
      activity_(stated.groups.size()) {}

void SlotLearner::reset() {
  lowered_ = false;
  noise_ = {};
  std::fill(activity_.begin(), activity_.end(), Stride{});
}

double SlotLearner::Stride::take(double wanted) {
  // Steps that shrink by the ratio r add up to 1 / (1 - r) of the last.
  const double ratio = last == 0 ? 0 : wanted / last;
  length = std::clamp(length / (1 - std::min(ratio, 0.6)), 0.5, 6.0);
  last = wanted;
  return std::exp(std::clamp(length * wanted, -2.5, 2.5));
}

bool SlotLearner::step(const Outcome& outcome, const Eigen::VectorXd& probability, Prior& prior) {
  // Steps are logs. The residual's energy over its degrees of freedom is a much longer one than
  // EM's.
  const double noise_step =
      wanted_.noise_variance ? std::log(std::max(outcome.residual_ratio(), 1e-3)) : 0;
  const auto activity_step = [&](size_t g) {
    const double activity = prior.groups[g].activity;
    return wanted_.activity && activity > 0
               ? std::log(estimate_activity(stated_.groups[g], probability) / activity)
               : 0;
  };
  // With few antennas, too high a noise can hold a run in a state where the noise cannot be seen.
  const bool hidden = prior.antennas < many_antennas && outcome.freedom() < 0.1 * samples_ &&
                      noise_step < 2 / std::sqrt(samples_);
  if (wanted_.noise_variance && hidden && !std::exchange(lowered_, true)) {
    prior.noise /= 3;
    return true;
  }
  bool far = !hidden && std::abs(noise_step) * noise_.length > 0.05 &&
             (noise_step > 0 || prior.noise > 1e-6);
  for (size_t g = 0; g < activity_.size(); ++g) {
    far = far || std::abs(activity_step(g)) * activity_[g].length > 0.1;
  }
  if (!far) return false;

  if (wanted_.noise_variance && !hidden) prior.noise = outcome.noise * noise_.take(noise_step);
  for (size_t g = 0; g < activity_.size(); ++g) {
    Population& group = prior.groups[g];
    const double most = 0.5 * (1 + group.activity);
    prior.set_activity(group, std::min(most, group.activity * activity_[g].take(activity_step(g))));
  }
  return true;
}

}  // namespace grantfree::receiver
