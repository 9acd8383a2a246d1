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
      filters_(tile_size, context.pilots.length()),
      outputs_(tile_size, context.prior.antennas),
      conjugate_(1, context.pilots.length()),
      overlaps_(1, tile_size),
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
    present_.clear();
    for (const Id n : order_) {
      if (everyone || power[n] > 0) present_.push_back(n);
    }
    for_each_tile(present_,
                  [&](std::span<const Id> devices) { change += descend(devices, power); });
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

double PowerFit::descend(std::span<const Id> devices, Eigen::VectorXd& powers) {
  const Index count = std::ssize(devices), length = inverse_.height(), antennas = score_.width();
  context_.pilots.gather(devices, work_.pilots);
  algebra_.multiply_in_parallel(
      {count, length, length, work_.pilots, Form::conjugate, inverse_, filters_});
  algebra_.multiply({count, antennas, length, work_.pilots, Form::conjugate, score_, outputs_});

  // Each move adds scale * filter^H filter to K^-1. Within the tile, only the rows in use see that.
  std::array<Id, tile_size> moved;
  std::array<double, tile_size> scales;
  Index moves = 0;
  double change = 0;
  for (Index i = 0; i < count; ++i) {
    conjugate_.matrix() = work_.pilots.matrix().row(i).conjugate();
    if (moves > 0) {
      algebra_.dots(
          {1, moves, length, conjugate_, Form::conjugate, filters_.pick(moved.data()), overlaps_});
      for (Index k = 0; k < moves; ++k) overlaps_[0][k] *= scales[k];
      algebra_.multiply({1, length, moves, overlaps_, Form::conjugate, filters_.pick(moved.data()),
                         filters_.from(i), 1, true});
      algebra_.multiply({1, antennas, moves, overlaps_, Form::conjugate,
                         outputs_.pick(moved.data()), outputs_.from(i), 1, true});
    }
    const double q = conjugate_.matrix().row(0).dot(filters_.matrix().row(i)).real();
    if (!(q > 0)) continue;

    double& power = powers[devices[i]];
    const double best = (outputs_.matrix().row(i).squaredNorm() / antennas - q) / (q * q);
    // Removing a strong device at once would divide by a difference that is mostly rounding.
    double step = std::max({best, -power, -(1 - 1e-4) / q});
    if (context_.options.known_gains) {
      step = std::min(step, context_.prior.gain[devices[i]] - power);
    }
    if (step == 0) continue;
    power += step;
    moved[moves] = i;
    scales[moves] = -step / (1 + step * q);
    change -= scales[moves++] * step * q * q;
  }

  if (moves == 0) return 0;
  algebra_.mix({.rows = moves,
                .width = length,
                .a = filters_.pick(moved.data()),
                .a_weight = scales.data(),
                .out = work_.rows});
  algebra_.multiply_in_parallel({length, length, moves, work_.rows, Form::adjoint,
                                 filters_.pick(moved.data()), inverse_, 1, true});
  algebra_.multiply({length, antennas, moves, work_.rows, Form::adjoint,
                     outputs_.pick(moved.data()), score_, 1, true});
  return change;
}

}  // namespace grantfree::receiver
