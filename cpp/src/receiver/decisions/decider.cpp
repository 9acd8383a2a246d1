#include "receiver/decisions/decider.hpp"

#include <cmath>
#include <limits>

#include "numerics/gamma_sum.hpp"
#include "receiver/pilots/choices.hpp"

namespace grantfree::receiver {
namespace {

/// A choice whose ratio is more than so many nats behind the best is not tested.
double reach(double rate, Layout layout) {
  return -tuning::false_alarm::reach * std::log(rate / layout.choices);
}

/// How many independent choices would give as many false alarms as those of a usual sender
/// of the group. Each choice adds the chance that it passes the threshold while the earlier one
/// that is most like it does not. Rice's formula gives that for close ones, and it tends to 1 for
/// far ones.
double independent_choices(double rate, const Pilots& pilots, const ChannelPrior& prior,
                           DeviceSpan group) {
  const Layout layout = pilots.layout();
  if (layout.choices == 1) return 1;
  const auto gains = [&](Id n) { return prior.gain.segment(n, layout.width()).array(); };
  const double usual = group.of(prior.gain).mean() / 2;
  Id first = group.first;
  while (gains(first).mean() < usual) first += layout.width();
  const Eigen::ArrayXd snr = gains(first);
  const Eigen::VectorXd correlations = choice_correlations(pilots, first, snr / (1 + snr));
  const std::array weight{1.0}, modes{double(prior.antennas)};
  const double level = upper_quantile({weight, modes}, rate / layout.choices);
  const LogLaw law = log_law({weight, modes}, level);
  const double steepness = std::exp(law.pdf - law.sf) * std::sqrt(level / 2);
  const Eigen::ArrayXd cost =
      modes[0] * snr.log1p().reshaped(layout.paths, layout.choices).colwise().sum();
  const double most_cost = cost.minCoeff() + reach(rate, layout);
  double total = 0;
  for (Index c = 1; const double r : correlations) {
    if (cost[c++] < most_cost) total += std::erf(steepness * std::sqrt((1 - r) / (1 + r)));
  }
  return 1 + total * (layout.choices - 1) / double(correlations.size());
}

}  // namespace

FalseAlarmTest::FalseAlarmTest(double rate, const Pilots& pilots, const ChannelPrior& prior,
                               DeviceSpan group)
    : network_(prior.network),
      rate_(rate),
      choice_rate_(
          -std::expm1(std::log1p(-rate) / independent_choices(rate, pilots, prior, group))),
      least_score_(choice_rate_ < tuning::false_alarm::gaussian_rate
                       ? std::sqrt(-std::log(choice_rate_))
                       : -std::numeric_limits<double>::infinity()),
      width_(double(prior.antennas) / prior.layers()),
      quantile_(upper_quantile({std::array{1.0}, std::array{width_}}, choice_rate_)) {
  weights_.reserve(prior.places() * pilots.layout().paths);
  widths_.reserve(prior.places() * pilots.layout().paths);
  declared_.reserve(group.count);
}

FalseAlarmTest::Statistic FalseAlarmTest::statistic(const Posterior& posterior, Id first) {
  Statistic found{.value = posterior.tested_llr[first]};
  weights_.clear();
  widths_.clear();
  for (Id device = first; device < first + posterior.layout.paths; ++device) {
    for (Index place = 0; place < posterior.snr.cols(); ++place) {
      const double snr = posterior.snr(device, place);
      if (snr <= 0) continue;
      const double weight = weights_.emplace_back(snr / (1 + snr));
      const double width =
          widths_.emplace_back(network_ ? network_->links(device)[place].width : width_);
      found.value += width * std::log1p(snr);
      found.mean += width * weight;
      found.variance += width * weight * weight;
    }
  }
  return found;
}

FalseAlarmTest::Departure FalseAlarmTest::measure(const Posterior& posterior,
                                                  const Posterior& beliefs, DeviceSpan group) {
  // Moments of the standardised statistics, with each device weighted by its chance of silence.
  double count = 1, sum = 0, squares = 1;
  for (Id n = group.first; n < group.end(); n += posterior.layout.width()) {
    const Statistic found = statistic(posterior, n);
    if (!(found.variance > 0)) continue;
    const double score = std::min((found.value - found.mean) / std::sqrt(found.variance),
                                  tuning::false_alarm::largest_score);
    const double silent = 1 - beliefs.layout.active(beliefs.probability, n);
    count += silent;
    sum += silent * score;
    squares += silent * score * score;
  }
  const double chance = tuning::false_alarm::chance / std::sqrt(count), mean = sum / count;
  const double deviation = std::sqrt(std::max(0.0, squares / count - mean * mean));
  return {.shift = std::max(0.0, mean - chance), .spread = std::max(1.0, deviation - chance)};
}

void FalseAlarmTest::decide(const Posterior& posterior, const Posterior& beliefs, DeviceSpan group,
                            bool* active) {
  const bool converged = beliefs.outcome.status == Status::converged;
  const bool sound = posterior.snr.cols() * posterior.layout.paths == 1 && converged;
  const auto [shift, spread] = sound ? Departure{} : measure(posterior, beliefs, group);
  const Layout layout = posterior.layout;
  const double behind = reach(rate_, layout);
  for (Id n = group.first; n < group.end(); n += layout.width()) {
    bool& found = active[n / layout.width()] = false;
    const double least = posterior.tested_llr[layout.best(posterior.tested_llr, n)] - behind;
    for (Id choice = n; choice < n + layout.width() && !found; choice += layout.paths) {
      if (posterior.tested_llr[choice] < least) continue;
      const auto [value, expected, variance] = statistic(posterior, choice);
      found = variance > 0 &&
              exceeds(expected + (value - expected - shift * std::sqrt(variance)) / spread,
                      expected, variance);
    }
  }
  const double most_doubt = std::max(tuning::false_alarm::most_doubt,
                                     tuning::false_alarm::most_doubt_share * beliefs.active());
  const bool may_have_failed =
      !converged ||
      (beliefs.doubt() > most_doubt && beliefs.free_share.minCoeff() < tuning::false_alarm::roomy);
  // The probabilities of covariance ML are too rough to count false alarms by.
  if (may_have_failed && beliefs.outcome.algorithm != Algorithm::covariance_ml) {
    ration(beliefs, group, active);
  }
}

void FalseAlarmTest::ration(const Posterior& posterior, DeviceSpan group, bool* active) {
  declared_.clear();
  double allowed = 0;
  const Layout layout = posterior.layout;
  const DeviceSpan senders = layout.senders(group);
  for (Id n = senders.first; n < senders.end(); ++n) {
    const double silent = 1 - layout.active(posterior.probability, n * layout.width());
    allowed += rate_ * silent;
    if (active[n]) declared_.emplace_back(silent, n);
  }
  std::ranges::sort(declared_);
  for (const auto& [silent, n] : declared_) {
    active[n] = silent / 2 <= allowed;
    allowed -= silent;
  }
}

bool FalseAlarmTest::exceeds(double value, double mean, double variance) const {
  if (weights_.size() == 1 && widths_[0] == width_) return value > quantile_ * weights_[0];
  if (value <= mean + least_score_ * std::sqrt(variance)) return false;
  return log_law({weights_, widths_}, value).sf < std::log(choice_rate_);
}

Decider::Decider(const Context& context, const Prior& prior, Index first_group) {
  const ReceiverOptions& options = context.options;
  for (Index g = first_group; g < first_group + std::ssize(prior.activity.groups()); ++g) {
    const auto own = [&](const std::vector<double>& values) {
      return values[values.size() == 1 ? 0 : g];
    };
    if (!options.threshold.empty()) thresholds_.push_back(own(options.threshold));
    if (!options.false_alarm.empty()) {
      tests_.emplace_back(own(options.false_alarm), context.pilots, prior.channels,
                          prior.activity.groups()[g - first_group]);
    }
  }
}

void Decider::decide(const Posterior& posterior, const Posterior& beliefs,
                     const ActivityPrior& prior, const double* llr, bool* active) {
  for (size_t g = 0; g < prior.groups().size(); ++g) {
    const DeviceSpan group = prior.groups()[g], senders = prior.layout().senders(group);
    if (tests_.empty()) {
      const Id width = prior.layout().width();
      for (Id n = senders.first; n < senders.end(); ++n) {
        active[n] = llr[n] > (thresholds_.empty() ? -prior.log_odds(n * width) : thresholds_[g]);
      }
    } else if (posterior.has_channels()) {
      tests_[g].decide(posterior, beliefs, group, active);
    } else {
      std::fill_n(active + senders.first, senders.count, false);
    }
  }
}

}  // namespace grantfree::receiver
