#include "receiver/prior.hpp"

#include <algorithm>
#include <cmath>

#include "model/require.hpp"

namespace grantfree::receiver {

Prior::Prior(Index antennas, Eigen::VectorXd gain)
    : antennas(antennas),
      gain(std::move(gain)),
      log_odds(Eigen::VectorXd::Zero(kernels::padded<double>(devices()))) {}

Prior::Prior(const Model& model, const Pilots& pilots, double headroom)
    : Prior(model.antennas(), Eigen::VectorXd(model.devices())) {
  for (Index g = 0; g < std::ssize(model.groups()); ++g) {
    const Group& stated = model.groups()[g];
    const Matrix<Complex>& factor = model.factor(g);
    const double power = stated.isotropic() ? 1 : factor.squaredNorm() / antennas;
    Population& group = add_group(stated.devices, stated.activity);
    for (Index i = 0; i < group.count; ++i) {
      const double norm = pilots.norm(group.first + i);
      gain[group.first + i] = stated.gain_of(i) / model.noise_variance() * power * norm * norm;
    }
    const double strongest = gains(group).maxCoeff();
    require(strongest <= limits::snr, "groups[", g, "].gain times the energy of its pilots is ",
            strongest, " times noise_variance; the limit is ", limits::snr);
    if (stated.isotropic() || power == 0) continue;

    // A mode is left out if it is negligible beside both the noise and the channel.
    constexpr double negligible = 1e-3;
    const double reach =
        headroom * (strongest + group.activity * gains(group).sum() / pilots.length());
    const Eigen::ArrayXd modes = factor.colwise().squaredNorm() / power;
    const Index rank = (modes > negligible * std::min(0.1 * modes[0], 1 / reach)).count();
    group.factor = factor.leftCols(rank) * (1 / std::sqrt(power));
  }
}

bool Prior::isotropic() const {
  return std::all_of(groups.begin(), groups.end(), [](auto& group) { return group.isotropic(); });
}

Index Prior::dimensions() const {
  Index total = 0;
  for (const Population& group : groups) total += rank(group);
  return std::min(total, antennas);
}

Matrix<Complex> Prior::factor(const Population& group) const {
  return group.isotropic() ? Matrix<Complex>::Identity(antennas, antennas) : group.factor;
}

double Prior::dynamic_range(Index pilot_length) const {
  double strongest = 0, load = 0;
  for (const Population& group : groups) {
    const double mode = group.isotropic() ? 1 : group.factor.colwise().squaredNorm().maxCoeff();
    strongest = std::max(strongest, mode * gains(group).maxCoeff());
    load += mode * group.activity * gains(group).sum() / pilot_length;
  }
  return (strongest + load) / noise;
}

bool Prior::same_modes(const Prior& other) const {
  return std::equal(groups.begin(), groups.end(), other.groups.begin(), other.groups.end(),
                    [](const Population& a, const Population& b) {
                      return a.count == b.count && a.factor.size() == b.factor.size() &&
                             a.factor == b.factor;
                    });
}

Population& Prior::add_group(Index count, double activity) {
  Population& group = groups.emplace_back(Population{std::ssize(group_of), count, 0, {}});
  group_of.insert(group_of.end(), count, std::ssize(groups) - 1);
  set_activity(group, activity);
  return group;
}

void Prior::set_activity(Population& group, double activity) {
  group.activity = activity;
  log_odds.segment(group.first, group.count)
      .setConstant(std::log(activity) - std::log1p(-activity));
}

}  // namespace grantfree::receiver
