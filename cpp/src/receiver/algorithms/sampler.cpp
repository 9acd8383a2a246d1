#include "receiver/algorithms/sampler.hpp"

#include <cmath>
#include <limits>

namespace grantfree::receiver {
namespace {

using namespace tuning::sampler;

/// The standard's own distributions differ between its libraries.
double uniform(std::minstd_rand& random) { return random() / (random.max() + 1.0); }

}  // namespace

// NOLINTNEXTLINE(bugprone-random-generator-seed)
Sampler::Sampler(const Context& context, const Prior& prior)
    : context_(context),
      support_(context, prior.antennas()),
      estimators_(prior.devices(), context.pilots.length()),
      channel_(prior.channels.coordinates) {
  active_ = silent_ = samples_ = power_ = Eigen::ArrayXd::Zero(prior.devices());
  holders_.reserve(prior.devices());
  heirs_.reserve(prior.devices());
}

bool Sampler::suits(const Context& context, const Prior& prior) {
  const Index length = context.pilots.length();
  return prior.channels.isotropic() && length <= longest_pilots && prior.antennas() > length &&
         (length <= short_pilots || prior.antennas() >= antenna_share * length * length);
}

bool Sampler::run(const Task& task, Posterior& result) {
  const double range = task.prior.dynamic_range(context_.pilots.length());
  if (result.doubt() < least_doubt || range > widest_range) return true;
  const ActivityPrior& prior = task.prior.activity;
  random_.seed();  // NOLINT(bugprone-random-generator-seed): a slot always has the same result.
  support_.start(task.slot, task.prior);
  for (Id n = 0; n < active_.size(); ++n) support_.active[n] = result.probability[n] > 0.5;
  const double hottest = std::sqrt(std::max(task.prior.antennas() / fluid_antennas, 1.0));
  active_ = silent_ = samples_ = power_.setZero();
  estimators_.clear();
  for (int sweep = 0; sweep < rounds * round_sweeps; ++sweep) {
    if (task.budget.late()) return false;
    const double coldness = sweep % round_sweeps == 0 ? 1 / hottest : 1;
    const bool counted = coldness == 1 && sweep > 0;
    support_.refresh();
    draw_each(prior, coldness, counted);
    draw_places(prior, coldness, counted);
    for (Id n = 0; counted && n < active_.size(); ++n) {
      if (!support_.active[n]) continue;
      samples_[n] += 1;
      power_[n] += support_.add_estimator(n, estimators_[n]);
    }
  }
  if (std::isfinite(active_.sum() + silent_.sum() + power_.sum())) write(task, result);
  return true;
}

void Sampler::draw_each(const ActivityPrior& prior, double coldness, double share) {
  for (Id n = 0; n < active_.size(); ++n) {
    const double log_odds = coldness * support_.ratio(n) + prior.log_odds(n);
    const double odds = std::exp(-std::abs(log_odds)), likelier = 1 / (1 + odds);
    const double active = log_odds > 0 ? likelier : odds * likelier;
    active_[n] += share * active;
    silent_[n] += share * (log_odds > 0 ? odds * likelier : likelier);
    if ((uniform(random_) < active) != support_.active[n]) support_.toggle(n);
  }
}

void Sampler::draw_places(const ActivityPrior& prior, double coldness, double share) {
  holders_.clear();
  for (Id n = 0; n < active_.size(); ++n) {
    if (!support_.active[n]) {
      silent_[n] += share;
    } else if (!std::isinf(prior.log_odds(n))) {
      holders_.push_back(n);
    }
  }
  for (const Id holder : holders_) {
    const Eigen::VectorXd& ratios = support_.ratios_without(holder);
    const auto log_weight = [&](Id n) { return coldness * ratios[n] + prior.log_odds(n); };
    double best = log_weight(holder), others = 0;
    heirs_.clear();
    for (Id n = 0; n < active_.size(); ++n) {
      if (support_.active[n] || !(log_weight(n) > best + negligible_odds)) continue;
      best = std::max(best, heirs_.emplace_back(n, log_weight(n)).second);
    }
    for (auto& [heir, weight] : heirs_) others += weight = std::exp(weight - best);
    const double own = std::exp(log_weight(holder) - best), total = own + others;
    active_[holder] += share * own / total;
    silent_[holder] += share * others / total;

    double left = uniform(random_) * total;
    for (const auto& [heir, weight] : heirs_) {
      active_[heir] += share * weight / total;
      silent_[heir] -= share * weight / total;
      if (left >= 0 && left < weight) {
        support_.toggle(heir);
        support_.toggle(holder);
      }
      left -= weight;
    }
  }
}

void Sampler::write(const Task& task, Posterior& result) {
  const Prior& prior = task.prior;
  for (Id n = 0; n < active_.size(); ++n) {
    // Where the odds are beyond a double's range, the earlier ratio still ranks the device.
    const double llr = std::log(active_[n] / silent_[n]) - prior.activity.log_odds(n);
    const double beyond =
        std::max(std::abs(result.llr[n]), -std::log(std::numeric_limits<double>::min()));
    if (!std::isnan(llr)) result.llr[n] = std::isinf(llr) ? std::copysign(beyond, llr) : llr;
    if (samples_[n] == 0) continue;
    channel_.noalias() = task.slot.received.matrix() * estimators_.matrix().row(n).transpose();
    channel_ /= samples_[n];
    result.set_channel(n, channel_.data());
    result.variance[n] =
        std::max(power_[n] / samples_[n] - channel_.squaredNorm() / double(prior.antennas()), 0.0) *
        prior.channels.weight.sum();
  }
  result.complete(context_, prior);
}

}  // namespace grantfree::receiver
