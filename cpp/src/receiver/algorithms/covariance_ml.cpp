#include "receiver/algorithms/covariance_ml.hpp"

#include <cmath>
#include <random>

namespace grantfree::receiver {

using namespace tuning::covariance_ml;

CovarianceMl::CovarianceMl(const Context& context, const Prior& prior, const Layers& layers,
                           GaussianModel& model)
    : context_(context),
      model_(model),
      algebra_(context.algebra<double>()),
      compressed_(std::min(prior.antennas(), context.pilots.length()), context.pilots.length()),
      work_(context.pilots.length(), compressed_.height()),
      system_(algebra_, work_, compressed_.height()),
      inverse_(context.pilots.length(), context.pilots.length()),
      score_(context.pilots.length(), compressed_.height()),
      filters_(tile_size, context.pilots.length()),
      outputs_(tile_size, compressed_.height()),
      conjugate_(1, context.pilots.length()),
      overlaps_(1, tile_size),
      order_(prior.devices()),
      power_(prior.devices()),
      first_pass_(context, prior) {
  present_.reserve(order_.size());
  if (!context.options.known_gains) fitted_ = prior;
  if (layers.network) network_ = std::make_unique<NetworkFit>(context, prior, layers);
}

void CovarianceMl::run(const Task& task, Posterior& result) {
  const Outcome outcome = fit(task);
  if (outcome.status == Status::diverged) {
    result.outcome = outcome;
    return result.complete(context_, task.prior);
  }
  if (fitted_) {
    // Each device is tested at its fitted power, or at the least that could be detected.
    const double antennas = task.prior.antennas();
    *fitted_ = task.prior;
    fitted_->channels.gain = power_.cwiseMax(
        (detectable / std::sqrt(antennas) + detectable / antennas) * outcome.effective_noise());
  }
  std::ranges::sort(order_);
  // The fitted powers give the ratios, and the powers that those imply give better channels.
  const Prior& prior = fitted_ ? *fitted_ : task.prior;
  model_.evaluate(task.slot, prior, power_, first_pass_, task.start, order_);
  model_.evaluate(task.slot, prior, first_pass_.power, result, task.start, order_);
  result.llr.swap(first_pass_.llr);
  result.outcome.algorithm = Algorithm::covariance_ml;
  result.outcome.status = std::max(outcome.status, first_pass_.outcome.status);
  result.outcome.iterations = outcome.iterations;
  prior.activity.probabilities(algebra_, result.llr, result.probability);
  result.power.swap(first_pass_.power);
}

void CovarianceMl::choose_candidates(const Task& task) {
  const Layout layout = task.prior.layout();
  order_.clear();
  power_.setZero();
  for (Id first = 0; first < power_.size(); first += layout.width()) {
    if (task.start && layout.active(*task.plausibility, first) < least_plausible) continue;
    for (Id n = first; n < first + layout.width(); ++n) {
      order_.push_back(n);
      if (!task.start) continue;
      const double seen =
          task.start->channel_power(task.prior.channels, n) + task.start->variance[n];
      power_[n] = task.start->probability[n] * std::min(seen, task.prior.channels.gain[n]);
    }
  }
}

Outcome CovarianceMl::fit(const Task& task) {
  const double tolerance = context_.options.tolerance.value_or(usual_tolerance);
  Outcome outcome{.algorithm = Algorithm::covariance_ml,
                  .noise = task.slot.resolvable(task.prior.noise, rounding),
                  .samples = double(score_.height() * score_.width())};
  // A new order in each sweep converges much faster than a fixed one. Every slot gets the same
  // orders.
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed)
  choose_candidates(task);
  if (!network_) compress(task.slot.received, task.prior.antennas(), outcome.noise);

  std::optional<Status> end;
  for (bool settled = false; !end;) {
    const int done = outcome.iterations;
    const bool everyone =
        settled || done < look_period || done % look_period == 0 || !context_.options.screening;
    for (size_t i = order_.size(); i > 1; --i) std::swap(order_[i - 1], order_[random() % i]);
    const double change = sweep(task, everyone, outcome);
    // Each access point resolves what its own antennas do.
    const double antennas =
        double(task.prior.antennas()) / (network_ ? task.prior.channels.layers() : 1);
    settled = change * antennas < tolerance_antennas * tolerance * tolerance * inverse_.height();
    end = task.budget.limit_after(++outcome.iterations, 0);
    if (settled && everyone) end = Status::converged;
    if (!std::isfinite(change)) end = Status::diverged;
  }
  outcome.status = *end;
  return outcome;
}

double CovarianceMl::sweep(const Task& task, bool everyone, Outcome& outcome) {
  const ChannelPrior& prior = task.prior.channels;
  if (network_) {
    network_->invert(task.slot, task.prior, power_);
  } else {
    invert(outcome.noise);
    outcome.precision_trace = system_.precision_trace();
  }
  present_.clear();
  for (const Id n : order_) {
    if (everyone || power_[n] > 0) present_.push_back(n);
  }
  double change = 0;
  if (network_) {
    for (const Id n : present_) change += network_->descend(prior, n, power_[n]);
    return change / double(prior.antennas);
  }
  for_each_tile(present_, [&](DeviceList tile) { change += descend(prior, tile); });
  return change;
}

void CovarianceMl::compress(const Panel<double>& received, Index antennas, double noise) {
  const double share = double(compressed_.height()) / double(antennas);
  if (received.height() == compressed_.height()) {
    compressed_.flat() = std::sqrt(share) * received.flat();
    return;
  }
  algebra_.multiply({.a = received,
                     .form = Form::adjoint,
                     .b = received,
                     .c = inverse_,
                     .scale = share,
                     .triangle = Triangle::upper_c});
  algebra_.factorize({.gram = inverse_, .shift = least_remainder * noise, .root = compressed_});
}

void CovarianceMl::invert(double noise) {
  present_.clear();
  for (Id n = 0; n < power_.size(); ++n) {
    if (power_[n] > 0) present_.push_back(n);
  }
  system_.reset(compressed_, 0, noise);
  for_each_tile(present_, [&](DeviceList tile) {
    PerTile<double> variance;
    for (Index i = 0; const Id n : tile) variance[i++] = power_[n];
    context_.pilots.gather(tile, work_.pilots);
    system_.add(std::ssize(tile), variance.data());
  });
  system_.invert(inverse_);
  score_.matrix() = system_.score().adjoint();
}

double CovarianceMl::descend(const ChannelPrior& prior, DeviceList devices) {
  const Index count = std::ssize(devices), antennas = score_.width();
  const Rows<double> pilots = context_.pilots.gather(devices, work_.pilots);
  algebra_.multiply_in_parallel(
      {.a = pilots, .form = Form::conjugate, .b = inverse_, .c = filters_.top(count)});
  algebra_.multiply({.a = pilots, .form = Form::conjugate, .b = score_, .c = outputs_.top(count)});

  // Each move adds scale * filter^H filter to K^-1. Within the tile, only the rows in use see that.
  PerTile<Id> places;
  PerTile<double> scales;
  DeviceList moved;
  double change = 0;
  for (Index i = 0; i < count; ++i) {
    const Index moves = std::ssize(moved);
    conjugate_.matrix() = work_.pilots.matrix().row(i).conjugate();
    if (moves > 0) {
      const Rows<double> overlaps = overlaps_.top(1).left(moves);
      algebra_.dots({.a = conjugate_, .b = filters_.pick(moved), .c = overlaps});
      for (Index k = 0; k < moves; ++k) overlaps_[0][k] *= scales[k];
      for (const Panel<double>* rows : {&filters_, &outputs_}) {
        algebra_.multiply({.a = overlaps,
                           .form = Form::conjugate,
                           .b = rows->pick(moved),
                           .c = rows->slice(i, 1),
                           .add = true});
      }
    }
    const double q = conjugate_.matrix().row(0).dot(filters_.matrix().row(i)).real();
    if (!(q > 0)) continue;

    double& power = power_[devices[i]];
    const double best = (outputs_.matrix().row(i).squaredNorm() / antennas - q) / (q * q);
    double step = std::max({best, -power, -(1 - least_remainder) / q});
    if (!fitted_) step = std::min(step, prior.gain[devices[i]] - power);
    if (step == 0) continue;
    power += step;
    places[moves] = i;
    scales[moves] = -step / (1 + step * q);
    change -= scales[moves] * step * q * q;
    moved = DeviceList(places).first(moves + 1);
  }

  if (moved.empty()) return 0;
  const Rows<double> scaled = work_.rows.top(std::ssize(moved));
  algebra_.mix({.a = filters_.pick(moved), .a_weight = scales.data(), .out = scaled});
  algebra_.multiply_in_parallel(
      {.a = scaled, .form = Form::adjoint, .b = filters_.pick(moved), .c = inverse_, .add = true});
  algebra_.multiply(
      {.a = scaled, .form = Form::adjoint, .b = outputs_.pick(moved), .c = score_, .add = true});
  return change;
}

}  // namespace grantfree::receiver
