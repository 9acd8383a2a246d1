#include "receiver/posterior.hpp"

#include <cmath>

#include "receiver/decisions/mismatch.hpp"

namespace grantfree::receiver {

Posterior::Posterior(const Context& context, const Prior& prior)
    : llr(Eigen::VectorXd::Zero(kernels::padded<double>(prior.devices()))),
      probability(llr),
      power(prior.devices()),
      channels(kernels::make_panel(context.pilots.single(), prior.devices(), prior.antennas())),
      snr(context.options.false_alarm.empty() ? 0 : prior.devices(), prior.channels.layers()) {}

void Posterior::complete(const Context& context, const Prior& prior) {
  if (outcome.status == Status::diverged || !std::isfinite(llr.sum() + outcome.residual_ratio())) {
    llr.setZero();
    outcome = {.algorithm = outcome.algorithm,
               .status = Status::diverged,
               .iterations = outcome.iterations,
               .noise = prior.noise,
               .score_energy = 1};
  }
  if (outcome.status == Status::converged && prior.noise_is_stated && leaves_too_much(outcome)) {
    outcome.status = Status::inconsistent;
  }
  outcome.samples = prior.antennas() * context.pilots.length();
  prior.activity.probabilities(context.algebra<double>(), llr, probability);
  prior.channels.weigh(probabilities(), power);
}

double Posterior::channel_energy(Id device) const {
  return std::visit(
      [&](const auto& rows) { return double(rows.matrix().row(device).squaredNorm()); }, channels);
}

}  // namespace grantfree::receiver
