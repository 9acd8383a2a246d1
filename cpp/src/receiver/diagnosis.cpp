#include "receiver/diagnosis.hpp"

#include <cmath>

namespace grantfree::receiver {
namespace {

/// Nats. By Chernoff's bound, chance goes this far less than once in 100,000 slots.
constexpr double surprise = 12;

/// Whether a mean of `count` unit exponentials is off by `factor` or more.
bool departs(double mean, double count, double factor) {
  return (mean > factor || mean < 1 / factor) && count * (mean - 1 - std::log(mean)) > surprise;
}

}  // namespace

double relative_entropy(double seen, double expected, double count) {
  const auto term = [](double a, double b) { return a > 0 && b > 0 ? a * std::log(a / b) : 0; };
  return term(seen, expected) + term(count - seen, count - expected);
}

bool leaves_too_much(const Outcome& outcome) {
  return outcome.residual_ratio() > 1 && departs(outcome.residual_ratio(), outcome.freedom(), 2);
}

bool contradicts_noise(const Outcome& outcome, const Prior& prior) {
  const bool rounding_dominates = outcome.noise > prior.noise && outcome.residual_ratio() < 1;
  return !rounding_dominates && departs(outcome.residual_ratio(), outcome.freedom(), 1.4);
}

bool contradicts_activity(const Prior& prior, const Eigen::VectorXd& probability) {
  const auto departs = [](double seen, double expected, double count) {
    return (seen > 1.5 * expected || 1.5 * seen < expected) &&
           relative_entropy(seen, expected, count) > surprise;
  };
  double all_seen = 0, all_expected = 0;
  for (const Population& group : prior.groups) {
    const double seen = probability.segment(group.first, group.count).sum();
    if (departs(seen, group.activity * group.count, group.count)) return true;
    all_seen += seen;
    all_expected += group.activity * group.count;
  }
  return departs(all_seen, all_expected, prior.devices());
}

bool contradicts_gains(const Outcome& outcome, const Context& context,
                       const Eigen::VectorXd& probability, const ConstMatrixRef& channels) {
  // Only devices well above the noise: the estimates of weaker ones echo their prior.
  const Prior& prior = context.prior;
  const double least_gain = 10 * effective_noise(outcome, context);
  double ratios = 0, devices = 0, modes = 0;
  for (const Population& group : prior.groups) {
    const double rank =
        group.isotropic() ? prior.antennas : prior.antennas / group.factor.col(0).squaredNorm();
    for (Index n = group.first; n < group.first + group.count; ++n) {
      if (probability[n] < 0.5 || prior.gain[n] < least_gain) continue;
      const double energy =
          channels.visit([&](const auto& map) { return double(map.row(n).squaredNorm()); });
      ratios += energy / (prior.antennas * prior.gain[n]);
      devices += 1;
      modes += rank;
    }
  }
  return devices > 0 && departs(ratios / devices, modes, 2);
}

}  // namespace grantfree::receiver
