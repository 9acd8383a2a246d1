#include "receiver/decisions/decider.hpp"

#include <cmath>
#include <numbers>

#include "numerics/gamma_sum.hpp"

namespace grantfree::receiver {

FalseAlarmTest::FalseAlarmTest(double rate, const ChannelPrior& prior)
    : rate_(rate),
      width_(double(prior.antennas) / prior.layers()),
      quantile_(upper_quantile({std::array{1.0}, std::array{width_}}, rate)) {
  weights_.reserve(prior.layers());
}

bool FalseAlarmTest::passes(const Posterior& posterior, Id device) {
  double statistic = posterior.tested_llr[device], mean = 0;
  weights_.clear();
  for (const double snr : posterior.snr.row(device)) {
    if (snr <= 0) continue;
    statistic += width_ * std::log1p(snr);
    mean += width_ * weights_.emplace_back(snr / (1 + snr));
  }
  if (weights_.empty()) return false;
  if (weights_.size() == 1) return statistic > quantile_ * weights_[0];
  // Any such sum exceeds its mean with a probability of at least 1/e, which settles half the cases.
  if (statistic <= mean && rate_ < 1 / std::numbers::e) return false;
  return log_law({weights_, std::array{width_}}, statistic).sf < std::log(rate_);
}

Decider::Decider(const ReceiverOptions& options, const Prior& prior, Index first_group) {
  for (Index g = first_group; g < first_group + prior.groups(); ++g) {
    const auto own = [&](const std::vector<double>& values) {
      return values[values.size() == 1 ? 0 : g];
    };
    if (!options.threshold.empty()) thresholds_.push_back(own(options.threshold));
    if (!options.false_alarm.empty()) tests_.emplace_back(own(options.false_alarm), prior.channels);
  }
}

void Decider::decide(const Posterior& posterior, const ActivityPrior& prior, bool* active) {
  for (size_t g = 0; g < prior.groups().size(); ++g) {
    const DeviceSpan group = prior.groups()[g];
    if (tests_.empty()) {
      const double threshold = thresholds_.empty() ? -prior.log_odds(group.first) : thresholds_[g];
      for (Id n = group.first; n < group.end(); ++n) active[n] = posterior.llr[n] > threshold;
    } else {
      for (Id n = group.first; n < group.end(); ++n)
        active[n] = posterior.has_channels() && tests_[g].passes(posterior, n);
    }
  }
}

}  // namespace grantfree::receiver
