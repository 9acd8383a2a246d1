#include "theory/curve.hpp"

#include <algorithm>

#include "numerics/roots.hpp"

namespace grantfree {
namespace {

using Eigen::Array3d;
using Eigen::ArrayXd;

Array3d device_sums(const GainRule& device, const ArrayXd& multiplicity, double log_snr) {
  const double snr = std::exp(log_snr), dimensions = multiplicity[0];
  const Response response(device, ArrayXd::Constant(1, snr), multiplicity);
  const double load = snr * response.error[0];
  return {load, response.direct(0, 0) + dimensions * response.shared(0, 0) - load,
          response.information / dimensions};
}

}  // namespace

Array3d LoadTable::Pieces::operator()(double x) {
  const auto index = static_cast<Index>(std::floor(x / width));
  return pieces.try_emplace(index, function, index * width, (index + 1) * width).first->second(x);
}

LoadTable::LoadTable(const Block& block) {
  const Point unit = block.informed();
  for (std::size_t m = 0; m < unit.groups.size(); ++m) {
    const GainRule& gains = block.groups()[m].gains;
    const double strength = unit.groups[m].snr[0], activity = gains.activity;
    if (gains.energy() * strength == 0) continue;
    energy_ += gains.energy() * strength;

    const auto function = [one = GainRule(1.0, activity, gains.signature),
                           multiplicity = unit.groups[m].multiplicity](double log_snr) {
      return device_sums(one, multiplicity, log_snr);
    };
    const double width = grantfree::smooth_range(activity, gains.signature.choices);
    Pieces& device =
        device_by_activity_.try_emplace(activity, Pieces{function, width}).first->second;
    const double strongest = strength * std::ranges::max(gains.signature.paths);
    total_.width = std::min(total_.width, device.width);
    for (const auto [gain, devices] : gains.nodes) {
      terms_.push_back({&device, std::log(gain) + std::log(strength), devices});
      largest_snr_ = std::max(largest_snr_, gain * strongest);
    }
  }
  total_.function = [this](double log_noise) {
    Array3d total = Array3d::Zero();
    for (const Term& term : terms_) {
      total += term.devices * (*term.device)(term.log_snr - log_noise);
    }
    return total;
  };
}

LoadTable::Sums LoadTable::operator()(double log_noise) {
  const Array3d values = total_(log_noise);
  return {values[0], values[1], values[2]};
}

Curve::Curve(LoadTable& table, double power) : table_(table), log_power_(std::log(power)) {
  // Has the sign of T'(x).
  const auto slope = [&](double x) {
    const auto at = sums(x);
    return at.slope / at.load * std::expm1(x) - 1;
  };
  const auto look_between = [&](Sample a, Sample b) {
    if ((a.value > 0) != (b.value > 0)) {
      turning_points_.push_back(bracketed_root(slope, a, b, 1e-9));
    }
  };
  // Once every device is well below the noise, the load only falls.
  const double end = std::log(table.largest_snr() * power) + 3, step = table.smooth_range() / 8;
  Sample before{0, -1}, last = before;
  while (last.x < end) {
    const Sample next{last.x + step, slope(last.x + step)};
    look_between(last, next);
    // A pair of turning points can hide between samples, where the slope comes closest to zero.
    const double side = last.value > 0 ? 1 : -1;
    if (last.x > 0 && side * last.value < std::min(side * before.value, side * next.value)) {
      const double curvature = before.value - 2 * last.value + next.value;
      const double x = last.x + step * (before.value - next.value) / (2 * curvature);
      const Sample vertex{x, slope(x)};
      look_between(before, vertex);
      look_between(vertex, next);
    }
    before = std::exchange(last, next);
  }
}

double Curve::pilot_length(double log_noise) const {
  return -sums(log_noise).load / std::expm1(-log_noise);
}

std::vector<Curve::Crossing> Curve::fixed_points(double pilot_length) const {
  const double energy = table_.energy() * std::exp(log_power_);
  if (energy == 0) return {{0, 0, 0, 0}};
  const auto excess = [&](double x) { return sums(x).load + pilot_length * std::expm1(-x); };

  std::vector<Crossing> crossings;
  Sample low{0, excess(0)};
  for (std::size_t branch = 0; branch <= turning_points_.size(); ++branch) {
    const double end = branch < turning_points_.size()
                           ? turning_points_[branch]
                           : std::max(low.x, std::log1p(energy / pilot_length)) + 0.1;
    const Sample high{end, excess(end)};
    if ((low.value >= 0) != (high.value >= 0)) {
      const double x = bracketed_root(excess, low, high, 1e-11);
      const auto at = sums(x);
      crossings.push_back({x, -at.information - pilot_length * (x + std::expm1(-x)),
                           at.load * std::exp(x) / energy, branch});
    }
    low = high;
  }
  return crossings;
}

}  // namespace grantfree
