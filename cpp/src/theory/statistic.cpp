#include "theory/statistic.hpp"

#include <cmath>

#include "grantfree/monitor.hpp"
#include "numerics/peak_integral.hpp"
#include "theory/arguments.hpp"
#include "theory/paths.hpp"

namespace grantfree {
namespace {

/// Below exp(this), a probability times any number of choices is far too small for its square to
/// matter, and it is still far from underflow.
constexpr double log_rare = -100;

/// The log of the probability that any of `count` independent variables lies above.
double log_any_above(const LogLaw& one, double count) {
  if (count == 1 || one.sf < log_rare) return one.sf + std::log(count);
  return std::log(-std::expm1(count * one.cdf));
}

}  // namespace

Statistic::Statistic(const GroupPrediction& group)
    : choices_(static_cast<double>(group.choices)),
      snr_(over_paths(group.snr_law.snr, group.paths)),
      multiplicity_(group.multiplicity.replicate(std::ssize(group.paths), 1)) {}

double Statistic::log_missed_detection(double gain, double threshold) {
  set_gain(gain);
  return log_all_below(energy_at(threshold));
}

double Statistic::log_false_alarm(double gain, double threshold) {
  set_gain(gain);
  return log_any_above(log_law(silent(), energy_at(threshold)), choices_);
}

double Statistic::threshold(double gain, double false_alarm) {
  set_gain(gain);
  return ratio_at(energy_for(false_alarm)).value;
}

double Statistic::log_missed_detection_at(double gain, double false_alarm) {
  set_gain(gain);
  return log_all_below(energy_for(false_alarm));
}

double Statistic::log_wrong_choice(double gain, double tolerance) {
  set_gain(gain);
  // Modes this faint leave a guess, to the last digit.
  constexpr double faintest = 1e-20;
  if (choices_ == 1 || sent_.maxCoeff() < faintest) return std::log1p(-1 / choices_);
  // The two laws overlap most where the one that is halfway between them lies.
  const Eigen::ArrayXd halfway = sent_.array() / (1 + sent_.array() / 2);
  const double mean = (multiplicity_.array() * halfway).sum();
  const double width = std::sqrt((multiplicity_.array() * halfway.square()).sum()) / mean;
  const auto density = [&](double log_energy) {
    const double energy = std::exp(log_energy);
    return log_energy + log_law(sent(), energy).pdf +
           log_any_above(log_law(silent(), energy), choices_ - 1);
  };
  return log_peak_integral(density, std::log(mean), width, tolerance);
}

void Statistic::set_gain(double gain) {
  Monitor::poll();
  sent_ = gain * snr_;
  silent_ = sent_.array() / (1 + sent_.array());
  offset_ = (multiplicity_.array() * sent_.array().log1p()).sum();
}

GammaSum Statistic::sent() const { return {span_of(sent_), span_of(multiplicity_)}; }

GammaSum Statistic::silent() const { return {span_of(silent_), span_of(multiplicity_)}; }

/// For an active device.
double Statistic::log_all_below(double energy) const {
  const double others = choices_ > 1 ? (choices_ - 1) * log_law(silent(), energy).cdf : 0;
  return log_law(sent(), energy).cdf + others;
}

double Statistic::energy_for(double false_alarm) const {
  const double each = choices_ > 1 ? -std::expm1(std::log1p(-false_alarm) / choices_) : false_alarm;
  return upper_quantile(silent(), each);
}

Tangent Statistic::ratio_at(double energy) const {
  const double best = energy - offset_;
  if (choices_ == 1 || energy <= 0 || std::isinf(energy)) return {best, 1, 0};
  // Below the best, exp(ratio) of a silent choice has the mean P(sent below) / P(silent below).
  const LogLaw other = log_law(silent(), energy);
  const double shortfall =
      -std::expm1(std::min(log_law(sent(), energy).cdf - other.cdf - best, 0.0));
  const double others = 1 - 1 / choices_, mean = 1 - others * shortfall;
  return {best + std::log1p(-others * shortfall),
          (1 / choices_ + others * shortfall * std::exp(other.pdf - other.cdf)) / mean, 0};
}

double Statistic::energy_at(double ratio) const {
  const double least = ratio + offset_;
  if (choices_ == 1 || least <= 0 || std::isinf(least)) return least;
  // Newton's last step squares this, relative to the scale on which the laws change.
  const double accuracy = 1e-6 * silent_.maxCoeff();
  const auto excess = [&](double energy) {
    const Tangent at = ratio_at(energy);
    return Tangent{at.value - ratio, at.slope, accuracy * at.slope};
  };
  // The best choice has between an equal share of the mean and all of it.
  const double most = least + std::log(choices_);
  return newton_root(excess, least, most, most);
}

}  // namespace grantfree
