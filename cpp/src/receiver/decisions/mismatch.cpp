#include "receiver/decisions/mismatch.hpp"

#include <cmath>

namespace grantfree::receiver {
namespace {

using namespace tuning::mismatch;

/// Whether a mean of `count` unit exponentials is off by `factor` or more.
bool departs(double mean, double count, double factor) {
  return (mean > factor || mean < 1 / factor) && count * (mean - 1 - std::log(mean)) > surprise;
}

bool contradicts_noise(const Outcome& outcome, const Prior& prior) {
  const bool rounding_dominates = outcome.noise > prior.noise && outcome.residual_ratio() < 1;
  return prior.noise_is_stated && !rounding_dominates &&
         departs(outcome.residual_ratio(), outcome.freedom(), noise_factor);
}

bool contradicts_activity(const Posterior& posterior, const Prior& prior) {
  const auto departs = [](double seen, double expected, double count) {
    return (seen > activity_factor * expected || activity_factor * seen < expected) &&
           relative_entropy(seen, expected, count) > surprise;
  };
  double all_seen = 0, all_expected = 0;
  for (const auto& group : prior.activity.groups()) {
    const double seen = group.of(posterior.probability).sum();
    if (departs(seen, group.activity * group.count, group.count)) return true;
    all_seen += seen;
    all_expected += group.activity * group.count;
  }
  return departs(all_seen, all_expected, prior.devices());
}

bool contradicts_gains(const Posterior& posterior, const ChannelPrior& prior) {
  const double least_gain = telling_snr * posterior.outcome.effective_noise();
  double ratios = 0, devices = 0, modes = 0;
  for (const GroupChannels& group : prior.groups) {
    const double rank = prior.antennas / group.peak();
    for (Id n = group.first; n < group.end(); ++n) {
      if (posterior.probability[n] < 0.5 || prior.gain[n] < least_gain) continue;
      ratios += posterior.channel_energy(n) / (prior.antennas * prior.gain[n]);
      devices += 1;
      modes += rank;
    }
  }
  return devices > 0 && departs(ratios / devices, modes, gain_factor);
}

}  // namespace

double relative_entropy(double seen, double expected, double count) {
  const auto term = [](double a, double b) { return a > 0 && b > 0 ? a * std::log(a / b) : 0; };
  return term(seen, expected) + term(count - seen, count - expected);
}

bool leaves_too_much(const Outcome& outcome) {
  return outcome.residual_ratio() > 1 &&
         departs(outcome.residual_ratio(), outcome.freedom(), inconsistent_factor);
}

bool contradicts(const Posterior& posterior, const Prior& prior, const ReceiverOptions& options) {
  // A run that the user cut short says nothing of the model.
  const Outcome& outcome = posterior.outcome;
  if (outcome.status > (options.max_iterations ? Status::inconsistent : Status::iteration_limit))
    return false;
  if (options.known_gains && contradicts_gains(posterior, prior.channels)) return true;
  // Maximum likelihood always finds too many devices and too little noise.
  if (options.algorithm == Algorithm::covariance_ml) return outcome.status == Status::inconsistent;
  return contradicts_noise(outcome, prior) || contradicts_activity(posterior, prior);
}

}  // namespace grantfree::receiver
