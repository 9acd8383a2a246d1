#include "theory/scatter.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "numerics/roots.hpp"

namespace grantfree {
namespace {

using Eigen::ArrayXd;

/// A tail is followed until its density is this much below the peak's, in nats: a factor of 1e-10.
constexpr double tail_depth = 23;
/// The step of the trapezoid rule, which is right to 1e-6 for a bell at 0.8 of its width. Error
/// rates have structure on about one nat of SNR, whatever the bell's width.
constexpr double step_in_widths = 0.8, longest_step = 0.3;

/// The Bhattacharyya distance between silence and activity, and its slope in the log gain. A
/// device's error rates fall about as exp(-distance).
Tangent path_separation(const Vector<double>& snr, const Vector<double>& multiplicity,
                        double gain) {
  const ArrayXd own = gain * snr.array(), excess = own.square() / 4 / (1 + own);
  const ArrayXd slopes = own.square() / (1 + own) / (2 + own);
  return {multiplicity.dot(excess.log1p().matrix()) / 2, multiplicity.dot(slopes.matrix()) / 2, 0};
}

/// The same for a device with several paths.
class Separation {
 public:
  Separation(const Vector<double>& multiplicity, const std::vector<double>& paths)
      : multiplicity_(multiplicity), paths_(paths) {}

  Tangent operator()(const Vector<double>& snr, double gain) const {
    Tangent total{0, 0, 0};
    for (const double share : paths_) {
      const Tangent own = path_separation(snr, multiplicity_, gain * share);
      total.value += own.value;
      total.slope += own.slope;
    }
    return total;
  }

  /// Each path has its own pilot, and so its own scatter. This share of its variance is left in
  /// the one factor that would change the distance as much.
  double scatter_left(const Vector<double>& snr, double gain) const {
    const double total = (*this)(snr, gain).slope;
    double squares = 0;
    for (const double share : paths_) {
      squares += std::pow(path_separation(snr, multiplicity_, gain * share).slope / total, 2);
    }
    return total > 0 ? squares : 1;
  }

  double total_snr(const Vector<double>& snr) const { return snr.dot(multiplicity_); }

 private:
  const Vector<double>& multiplicity_;
  const std::vector<double>& paths_;
};

/// The load and the gain that make the most errors.
std::pair<const Load*, double> worst_case(const std::vector<Load>& loads,
                                          const Separation& separation, const GainRule& gains) {
  std::pair<const Load*, double> worst{&loads.front(), 1};
  double most = -std::numeric_limits<double>::infinity();
  for (const Load& load : loads) {
    for (const auto [gain, devices] : gains.nodes) {
      const double errors = std::log(load.probability * devices) - separation(load.snr, gain).value;
      if (errors > most) most = errors, worst = {&load, gain};
    }
  }
  return worst;
}

/// The log of the factor on the modes `shape` that separates a device as well as the modes `snr`.
double equivalent_scale(const Vector<double>& shape, const Vector<double>& snr,
                        const Separation& separation, double gain) {
  const double target = separation(snr, gain).value;
  if (target == 0) return 0;
  const auto excess = [&](double x) {
    const Tangent at = separation(shape, gain * std::exp(x));
    return Tangent{std::log(at.value / target), at.slope / at.value, 1e-3};
  };
  const double guess = std::log(separation.total_snr(snr) / separation.total_snr(shape));
  return newton_root(excess, guess - 100, guess + 100, guess);
}

/// Weights for a mean over the factor by which a device's own SNR differs from that of a load.
struct ScatterRule {
  /// `mean` is the load's thermal share, and `scatter` the relative variance of the factor.
  ScatterRule(double mean, double scatter);

  ArrayXd log_factors, weights;
};

// The precision over that of the thermal noise lies in (0, 1), so it gets the beta law with its two
// moments. That is its exact law when all other active devices are strong.
ScatterRule::ScatterRule(double mean, double scatter)
    : log_factors(ArrayXd::Zero(1)), weights(ArrayXd::Ones(1)) {
  if (scatter < 1e-12 || mean <= 0 || mean >= 1) return;
  // Half a dimension is the least that is ever free or taken.
  const double size = std::max((1 - mean) / mean / scatter - 1, 0.5 / std::min(mean, 1 - mean));
  const double a = mean * size, b = size - a;
  const double step = std::min(step_in_widths * std::sqrt(1 / a + 1 / b), longest_step);
  // At a distance x from the peak in log odds, the factor is exp(x) / (1 + mean (exp(x) - 1)).
  const auto log_density = [&](double x) {
    return a * x - size * std::log1p(mean * std::expm1(x));
  };
  Index below = 1, above = 1;
  while (log_density(-below * step) > -tail_depth) ++below;
  while (log_density(above * step) > -tail_depth) ++above;
  const ArrayXd x = ArrayXd::LinSpaced(below + above + 1, -below * step, above * step);
  log_factors = x - (mean * x.expm1()).log1p();
  weights = (size * log_factors - b * x).exp();
  weights /= weights.sum();
}

}  // namespace

SnrLaw snr_law(const std::vector<Load>& loads, const Vector<double>& multiplicity,
               const GainRule& gains) {
  const Separation separation(multiplicity, gains.signature.paths);
  const auto [worst, gain] = worst_case(loads, separation, gains);
  const double scatter_left = separation.scatter_left(worst->snr, gain);
  std::vector<std::pair<double, double>> points;
  for (const Load& load : loads) {
    const double scale = equivalent_scale(worst->snr, load.snr, separation, gain);
    const ScatterRule rule(load.thermal_share, scatter_left * load.scatter);
    for (Index i = 0; i < rule.weights.size(); ++i) {
      points.emplace_back((scale + rule.log_factors[i]) / SnrLaw::step,
                          load.probability * rule.weights[i]);
    }
  }
  const auto [low, high] = std::ranges::minmax(points);
  SnrLaw law{worst->snr * std::exp(low.first * SnrLaw::step),
             Vector<double>::Zero(static_cast<Index>(high.first - low.first) + 2)};
  for (const auto& [position, weight] : points) {
    const double offset = position - low.first;
    const auto below = static_cast<Index>(offset);
    law.probability[below] += weight * (below + 1 - offset);
    law.probability[below + 1] += weight * (offset - below);
  }
  return law;
}

}  // namespace grantfree
