#include "receiver/posterior.hpp"

#include <cmath>

#include "receiver/decisions/mismatch.hpp"

namespace grantfree::receiver {

Posterior::Posterior(const Context& context, const Prior& prior)
    : layout(prior.layout()),
      llr(Eigen::VectorXd::Zero(kernels::padded<double>(prior.devices()))),
      probability(llr),
      power(prior.devices()),
      free_share(Eigen::VectorXd::Ones(prior.groups())),
      point_noise(Eigen::VectorXd::Ones(prior.channels.network ? prior.channels.layers() : 0)),
      channels(
          kernels::make_panel(context.pilots.single(), prior.devices(), prior.channels.columns())),
      variance(Eigen::VectorXd::Zero(prior.devices())),
      score(prior.channels.isotropic() ? prior.channels.coordinates : 0, context.pilots.length()),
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
    // Each side's log of the probability that the sender is silent, plus its log-weight.
    double own = 0, their = 0;
    for (Id n = 0; n < rows.height(); ++n) {
      const auto log_silent = [&](const Posterior& side) {
        const double log_odds = prior.activity.log_odds(n),
                     ratio = prior.activity.sender_llr(&side.llr[n]);
        return std::isinf(log_odds) ? -ratio : -log_sum(0, ratio + log_odds);
      };
      if (n == layout.first(n)) {
        own = log_silent(*this);
        their = lead + log_silent(other);
      }
      const double own_llr = llr[n], other_llr = other.llr[n];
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

double Posterior::doubt(const Eigen::VectorXd& by) const {
  double total = 0;
  for (Id n = 0; n < power.size(); n += layout.width()) {
    const double p = layout.active(by, n);
    total += p * (1 - p);
  }
  return total;
}

double Posterior::channel_power(const ChannelPrior& prior, Id device) const {
  return std::visit(
      [&](const auto& rows) { return prior.antenna_power(device, rows.matrix().row(device)); },
      channels);
}

double Posterior::channel_energy(Id device) const {
  return std::visit(
      [&](const auto& rows) { return double(rows.matrix().row(device).squaredNorm()); }, channels);
}

}  // namespace grantfree::receiver
