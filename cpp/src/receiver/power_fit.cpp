#include "receiver/power_fit.hpp"

#include <array>
#include <cmath>
#include <numeric>
#include <random>

namespace grantfree::receiver {

PowerFit::PowerFit(const Context& context)
    : context_(context),
      algebra_(context.variant, context.team),
      work_(context.pilots.length(), context.prior.antennas),
      system_(algebra_, work_),
      inverse_(context.pilots.length(), context.pilots.length()),
      score_(context.pilots.length(), context.prior.antennas),
      filter_(1, context.pilots.length()),
      output_(1, context.prior.antennas),
      order_(context.prior.devices()) {
  present_.reserve(order_.size());
}

Outcome PowerFit::run(const Slot& slot, int max_iterations, Eigen::VectorXd& power) {
  const double tolerance = context_.options.tolerance.value_or(0.02);
  Outcome outcome{.noise = slot.resolvable(context_.prior.noise, 1e-9)};
  // A new order in each sweep converges much faster than a fixed one. Every slot gets the same
  // orders.
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed)
  std::iota(order_.begin(), order_.end(), 0);
  power.setZero();

  bool settled = false;
  for (int& done = outcome.iterations;;) {
    const bool everyone = settled || done < 3 || done % 3 == 0 || !context_.options.screening;
    invert(slot, outcome.noise, power);
    for (size_t i = order_.size(); i > 1; --i) std::swap(order_[i - 1], order_[random() % i]);
    double change = 0;
    for (const Id n : order_) {
      if (everyone || power[n] > 0) change += descend(n, power[n]);
    }
    ++done;
    if (!std::isfinite(change)) return {Status::diverged, done};
    settled = change < tolerance * tolerance * inverse_.height();
    if (settled && everyone) break;
    if (done == max_iterations || slot.late()) {
      outcome.status = done == max_iterations ? Status::iteration_limit : Status::time_limit;
      break;
    }
  }
  outcome.precision_trace = system_.precision_trace();
  return outcome;
}

void PowerFit::invert(const Slot& slot, double noise, const Eigen::VectorXd& power) {
  present_.clear();
  for (Id n = 0; n < power.size(); ++n) {
    if (power[n] > 0) present_.push_back(n);
  }
  system_.reset(slot.received, 0, noise);
  for_each_tile(present_, [&](std::span<const Id> devices) {
    std::array<double, tile_size> variance;
    for (Index i = 0; const Id n : devices) variance[i++] = power[n];
    context_.pilots.gather(devices, work_.pilots);
    system_.add(std::ssize(devices), variance.data());
  });
  system_.invert(inverse_);
  score_.matrix() = system_.score().matrix().adjoint();
}

double PowerFit::descend(Id device, double& power) {
  const Index length = inverse_.height(), antennas = score_.width();
  context_.pilots.copy(device, work_.pilots[0]);
  algebra_.multiply({1, length, length, work_.pilots, Form::conjugate, inverse_, filter_});
  algebra_.multiply({1, antennas, length, work_.pilots, Form::conjugate, score_, output_});
  const double q = filter_.matrix().row(0).cwiseProduct(work_.pilots.matrix().row(0)).sum().real();
  if (!(q > 0)) return 0;

  // Removing a strong device at once would divide by a difference that is mostly rounding.
  double step =
      std::max({(output_.flat().square().sum() / antennas - q) / (q * q), -power, -(1 - 1e-4) / q});
  if (context_.options.known_gains) step = std::min(step, context_.prior.gain[device] - power);
  if (step == 0) return 0;
  power += step;
  const double scale = -step / (1 + step * q);
  algebra_.multiply({length, length, 1, filter_, Form::adjoint, filter_, inverse_, scale, true});
  algebra_.multiply({length, antennas, 1, filter_, Form::adjoint, output_, score_, scale, true});
  return -scale * step * q * q;
}

}  // namespace grantfree::receiver
