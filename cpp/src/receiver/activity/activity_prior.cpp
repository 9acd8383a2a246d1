#include "receiver/activity/activity_prior.hpp"

namespace grantfree::receiver {
namespace {

double logit(double activity) { return std::log(activity) - std::log1p(-activity); }

}  // namespace

ActivityPrior::ActivityPrior(Index devices, Layout layout)
    : layout_(layout),
      activity_(devices),
      log_odds_(Eigen::VectorXd::Zero(kernels::padded<double>(devices))) {}

void ActivityPrior::add_group(DeviceSpan devices, double activity, const Vector<double>& each) {
  groups_.push_back({devices, activity});
  auto own = devices.of(activity_);
  if (each.size() == 0) {
    own.setConstant(activity);
    devices.of(log_odds_).setConstant(logit(activity));
  } else {
    own = each.transpose().replicate(layout_.width(), 1).reshaped();
    devices.of(log_odds_) = (own.array() / (1 - own.array())).log();
  }
  own /= layout_.choices;
}

void ActivityPrior::set(Index g, double activity) {
  GroupActivity& group = groups_[g];
  auto each = group.of(activity_), log_odds = group.of(log_odds_);
  if (each.minCoeff() == each.maxCoeff()) {
    each.setConstant(activity / layout_.choices);
    log_odds.setConstant(logit(activity));
  } else if (const double shift = logit(activity) - logit(group.activity); std::isfinite(shift)) {
    log_odds.array() += shift;
    each = (1.0 / layout_.choices) / (1 + (-log_odds.array()).exp());
  }
  group.activity = activity;
}

ActivityPrior ActivityPrior::part(Index g) const {
  const GroupActivity& group = groups_[g];
  ActivityPrior alone(group.count, layout_);
  alone.groups_.push_back({{0, group.count}, group.activity});
  alone.activity_ = group.of(activity_);
  alone.log_odds_.head(group.count) = group.of(log_odds_);
  return alone;
}

ActivityPrior ActivityPrior::part(DeviceList devices) const {
  ActivityPrior some(std::ssize(devices), layout_);
  for (Index i = 0; const Id n : devices) {
    some.activity_[i] = activity_[n];
    some.log_odds_[i++] = log_odds_[n];
  }
  some.groups_.push_back({{0, Id(devices.size())}, some.activity_.mean() * layout_.choices});
  return some;
}

double ActivityPrior::expected() const {
  double total = 0;
  for (const GroupActivity& group : groups_) total += group.activity * layout_.senders(group).count;
  return total;
}

void ActivityPrior::pool(DeviceList devices, Eigen::VectorXd& llr) const {
  if (layout_.paths == 1) return;
  for (size_t i = 0; i < devices.size(); i += layout_.paths) {
    auto paths = llr.segment(devices[i], layout_.paths);
    paths.setConstant(paths.sum());
  }
}

void ActivityPrior::blur(double* llr, double sharpness) const {
  const std::span own(llr, layout_.width());
  const double best = std::ranges::max(own);
  for (double& ratio : own) {
    if (ratio > 0) ratio = std::max(ratio, best + sharpness * std::log(ratio / best));
  }
}

double ActivityPrior::weigh_choices(const double* llr, double* weight) const {
  const Index width = layout_.width(), paths = layout_.paths;
  double best = llr[0], total = 0;
  for (Index i = paths; i < width; i += paths) best = std::max(best, llr[i]);
  for (Index i = 0; i < width; i += paths) {
    const double lead = llr[i] - best;
    const double odds = lead == 0                                   ? 1
                        : lead < tuning::signature::negligible_odds ? 0
                                                                    : std::exp(lead);
    total += odds;
    if (weight) std::fill_n(weight + i, paths, odds);
  }
  if (weight) Eigen::VectorXd::Map(weight, width) *= 1 / total;
  return best + std::log(total / layout_.choices);
}

void ActivityPrior::probabilities(const Algebra<double>& algebra, const Eigen::VectorXd& llr,
                                  Eigen::VectorXd& probability) const {
  const Id end = groups_.back().end(), width = layout_.width();
  if (layout_.choices == 1) {
    return algebra.posterior(end, llr.data(), log_odds_.data(), probability.data());
  }
  for (Id n = 0; n < end; n += width) {
    const double active = this->probability(n, sender_llr(&llr[n], &probability[n]));
    probability.segment(n, width) *= active;
  }
}

double ActivityPrior::information(DeviceSpan devices, const Eigen::VectorXd& probability,
                                  double least) const {
  const Id choices = layout_.choices;
  double total = 0, activity = 0, of_silence = 0;
  for (Id n = devices.first; n < devices.end(); n += layout_.width()) {
    if (activity_[n] * choices != activity) {
      activity = activity_[n] * choices;
      of_silence = relative_entropy(0, activity, 1);
    }
    const double active = layout_.active(probability, n);
    total += active <= least ? of_silence : relative_entropy(active, activity, 1);
    for (Id c = 0; choices > 1 && active > least && c < choices; ++c) {
      const double p = probability[n + c * layout_.paths];
      if (p > 0) total += p * std::log(p * choices / active);
    }
  }
  return total;
}

}  // namespace grantfree::receiver
