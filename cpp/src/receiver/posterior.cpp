#include "receiver/posterior.hpp"

#include <cmath>

#include "receiver/decisions/mismatch.hpp"

namespace grantfree::receiver {

Posterior::Posterior(const Context& context, const Prior& prior)
    : llr(Eigen::VectorXd::Zero(kernels::padded<double>(prior.devices()))),
      probability(llr),
      power(prior.devices()),
      free_share(Eigen::VectorXd::Ones(prior.groups())),
      point_noise(Eigen::VectorXd::Ones(prior.channels.network ? prior.channels.layers() : 0)),
      channels(
          kernels::make_panel(context.pilots.single(), prior.devices(), prior.channels.columns())),
      variance(Eigen::VectorXd::Zero(prior.devices())),
      score(prior.channels.isotropic() ? prior.antennas() : 0, context.pilots.length()),
      tested_llr(context.options.false_alarm.empty() ? 0 : prior.devices()),
      snr(Matrix<double>::Zero(tested_llr.size(), prior.channels.places())) {}

void Posterior::complete(const Context& context, const Prior& prior) {
  if (outcome.status == Status::diverged || !std::isfinite(llr.sum() + outcome.residual_ratio())) {
    llr.setZero();
    outcome = {.algorithm = outcome.algorithm,
               .status = Status::diverged,
               .iterations = outcome.iterations,
               .noise = prior.noise,
               .score_energy = 1,
               .work = outcome.work};
  }
  if (outcome.status == Status::converged && prior.noise_is_stated && leaves_too_much(outcome)) {
    outcome.status = Status::inconsistent;
  }
  outcome.rounded = outcome.noise > prior.noise;
  outcome.samples = prior.antennas() * context.pilots.length();
  prior.activity.probabilities(context.algebra<double>(), llr, probability);
  prior.channels.weigh(probabilities(), power);
}

void Posterior::blend(const Posterior& other, double lead, const Prior& prior) {
  const auto blend_all = [&]<class Real>(const Panel<Real>& rows) {
    const auto theirs = std::get<Panel<Real>>(other.channels).matrix();
    for (Id n = 0; n < rows.height(); ++n) {
      // Each side's log of the probability of silence, plus its log-weight.
      const double log_odds = prior.activity.log_odds(n), own_llr = llr[n],
                   other_llr = other.llr[n];
      const bool certain = std::isinf(log_odds);
      const double own = certain ? -own_llr : -log_sum(0, own_llr + log_odds);
      const double their = lead + (certain ? -other_llr : -log_sum(0, other_llr + log_odds));
      const double active = log_sum(own + own_llr, their + other_llr);
      llr[n] = active - log_sum(own, their);
      const auto weight = Real(std::exp(their + other_llr - active));
      const double distance = prior.channels.antenna_power(n, rows.matrix().row(n) - theirs.row(n));
      variance[n] = (1 - weight) * (variance[n] + weight * distance) + weight * other.variance[n];
      rows.matrix().row(n) = (1 - weight) * rows.matrix().row(n) + weight * theirs.row(n);
    }
  };
  std::visit(blend_all, channels);
}

void Posterior::copy_channels(const Posterior& other) {
  std::visit([&]<class Stored>(
                 const Stored& rows) { rows.flat() = std::get<Stored>(other.channels).flat(); },
             channels);
  variance = other.variance;
  snr = other.snr;
}

double Posterior::channel_energy(Id device) const {
  return std::visit(
      [&](const auto& rows) { return double(rows.matrix().row(device).squaredNorm()); }, channels);
}

}  // namespace grantfree::receiver
