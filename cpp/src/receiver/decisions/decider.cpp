#include "receiver/decisions/decider.hpp"

#include <cmath>
#include <numbers>

#include "numerics/gamma_sum.hpp"

namespace grantfree::receiver {

FalseAlarmTest::FalseAlarmTest(double rate, const ChannelPrior& prior, DeviceSpan group)
    : network_(prior.network),
      rate_(rate),
      width_(double(prior.antennas) / prior.layers()),
      quantile_(upper_quantile({std::array{1.0}, std::array{width_}}, rate)) {
  weights_.reserve(prior.places());
  widths_.reserve(prior.places());
  declared_.reserve(group.count);
}

FalseAlarmTest::Statistic FalseAlarmTest::statistic(const Posterior& posterior, Id device) {
  Statistic found{.value = posterior.tested_llr[device]};
  weights_.clear();
  widths_.clear();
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
  return found;
}

FalseAlarmTest::Departure FalseAlarmTest::measure(const Posterior& posterior, DeviceSpan group) {
  // Moments of the standardised statistics, with each device weighted by its chance of silence.
  double count = 1, sum = 0, squares = 1;
  for (Id n = group.first; n < group.end(); ++n) {
    const Statistic found = statistic(posterior, n);
    if (!(found.variance > 0)) continue;
    const double score = std::min((found.value - found.mean) / std::sqrt(found.variance),
                                  tuning::false_alarm::largest_score);
    const double silent = 1 - posterior.probability[n];
    count += silent;
    sum += silent * score;
    squares += silent * score * score;
  }
  const double chance = tuning::false_alarm::chance / std::sqrt(count), mean = sum / count;
  const double deviation = std::sqrt(std::max(0.0, squares / count - mean * mean));
  return {.shift = std::max(0.0, mean - chance), .spread = std::max(1.0, deviation - chance)};
}

void FalseAlarmTest::decide(const Posterior& posterior, DeviceSpan group, bool* active) {
  const bool converged = posterior.outcome.status == Status::converged;
  const bool sound = posterior.snr.cols() == 1 && converged;
  const auto [shift, spread] = sound ? Departure{} : measure(posterior, group);
  for (Id n = group.first; n < group.end(); ++n) {
    const auto [value, expected, variance] = statistic(posterior, n);
    active[n] =
        variance > 0 &&
        exceeds(expected + (value - expected - shift * std::sqrt(variance)) / spread, expected);
  }
  const bool may_have_failed = !converged || posterior.doubt() > tuning::false_alarm::most_doubt;
  // The probabilities of covariance ML are too rough to count false alarms by.
  if (may_have_failed && posterior.outcome.algorithm != Algorithm::covariance_ml) {
    ration(posterior, group, active);
  }
}

void FalseAlarmTest::ration(const Posterior& posterior, DeviceSpan group, bool* active) {
  declared_.clear();
  double allowed = 0;
  for (Id n = group.first; n < group.end(); ++n) {
    allowed += rate_ * (1 - posterior.probability[n]);
    if (active[n]) declared_.emplace_back(1 - posterior.probability[n], n);
  }
  std::ranges::sort(declared_);
  for (const auto& [silent, n] : declared_) {
    active[n] = silent / 2 <= allowed;
    allowed -= silent;
  }
}

bool FalseAlarmTest::exceeds(double value, double mean) const {
  if (weights_.size() == 1 && widths_[0] == width_) return value > quantile_ * weights_[0];
  // Any such sum exceeds its mean with a probability of at least 1/e, which settles half the cases.
  if (value <= mean && rate_ < 1 / std::numbers::e) return false;
  return log_law({weights_, widths_}, value).sf < std::log(rate_);
}

Decider::Decider(const ReceiverOptions& options, const Prior& prior, Index first_group) {
  for (Index g = first_group; g < first_group + std::ssize(prior.activity.groups()); ++g) {
    const auto own = [&](const std::vector<double>& values) {
      return values[values.size() == 1 ? 0 : g];
    };
    if (!options.threshold.empty()) thresholds_.push_back(own(options.threshold));
    if (!options.false_alarm.empty()) {
      tests_.emplace_back(own(options.false_alarm), prior.channels,
                          prior.activity.groups()[g - first_group]);
    }
  }
}

void Decider::decide(const Posterior& posterior, const ActivityPrior& prior, bool* active) {
  for (size_t g = 0; g < prior.groups().size(); ++g) {
    const DeviceSpan group = prior.groups()[g];
    if (tests_.empty()) {
      for (Id n = group.first; n < group.end(); ++n) {
        active[n] = posterior.llr[n] > (thresholds_.empty() ? -prior.log_odds(n) : thresholds_[g]);
      }
    } else if (posterior.has_channels()) {
      tests_[g].decide(posterior, group, active);
    } else {
      std::fill_n(active + group.first, group.count, false);
    }
  }
}

}  // namespace grantfree::receiver
