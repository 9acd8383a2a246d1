#include "receiver/false_alarm.hpp"

#include <array>
#include <cmath>

#include "model/gamma_sum.hpp"

namespace grantfree::receiver {

FalseAlarmTest::FalseAlarmTest(double rate, const Layers& layers)
    : rate_(rate),
      width_(layers.width),
      quantile_(upper_quantile({std::array{1.0}, std::array{width_}}, rate)),
      snr_(layers.count) {
  weights_.reserve(layers.count);
}

bool FalseAlarmTest::passes(double llr) {
  double statistic = llr, mean = 0;
  weights_.clear();
  for (const double snr : snr_) {
    if (snr <= 0) continue;
    statistic += width_ * std::log1p(snr);
    mean += width_ * weights_.emplace_back(snr / (1 + snr));
  }
  if (weights_.empty()) return false;
  if (weights_.size() == 1) return statistic > quantile_ * weights_[0];
  // Any such sum exceeds its mean with a probability of at least 1/e, which settles half the cases.
  if (statistic <= mean && rate_ < 0.3) return false;
  return log_law({weights_, std::array{width_}}, statistic).sf < std::log(rate_);
}

}  // namespace grantfree::receiver
