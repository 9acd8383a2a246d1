#include "receiver/prior.hpp"

#include <cmath>

#include "model/require.hpp"

namespace grantfree::receiver {
namespace {

/// Leaves out the modes that are negligible beside both the noise and the channel, when the
/// strongest signal is `reach` times the noise.
Matrix<Complex> significant_modes(const Matrix<Complex>& factor, double power, double reach) {
  const Eigen::ArrayXd modes = factor.colwise().squaredNorm() / power;
  const double least =
      std::min(tuning::mode_below_channel * modes[0], tuning::mode_below_noise / reach);
  return factor.leftCols((modes > least).count()) * (1 / std::sqrt(power));
}

}  // namespace

Prior::Prior(Index antennas, Eigen::VectorXd gain)
    : channels{antennas, std::move(gain)}, activity(devices()) {}

Prior::Prior(const Model& model, const Pilots& pilots, double headroom)
    : Prior(model.antennas(), Eigen::VectorXd(model.devices())) {
  for (Index g = 0; g < std::ssize(model.groups()); ++g) {
    const Group& group = model.groups()[g];
    const Index first = model.first_device(g);
    const double power = group.isotropic() ? 1 : model.factor(g).squaredNorm() / antennas();
    auto gain = channels.gain.segment(first, group.devices);
    for (Index i = 0; i < group.devices; ++i) {
      const double norm = pilots.norm(first + i);
      gain[i] = group.gain_of(i) / model.noise_variance() * power * norm * norm;
    }
    const double strongest = gain.maxCoeff();
    require(strongest <= limits::snr, "groups[", g, "].gain times the energy of its pilots is ",
            strongest, " times noise_variance; the limit is ", limits::snr);
    const double reach = headroom * (strongest + group.activity * gain.sum() / pilots.length());
    add_group(group.devices, group.activity,
              group.isotropic() || power == 0 ? Matrix<Complex>()
                                              : significant_modes(model.factor(g), power, reach));
  }
}

void Prior::add_group(Index devices, double probability, Matrix<Complex> factor) {
  const DeviceSpan span{Id(channels.group_of.size()), Id(devices)};
  channels.add_group(span, std::move(factor));
  activity.add_group(span, probability);
}

void Prior::mean_power(Eigen::VectorXd& power) const {
  for (const auto& group : activity.groups()) {
    group.of(power) = group.activity * group.of(channels.gain);
  }
}

double Prior::mean_power(Index g) const {
  const auto& group = activity.groups()[g];
  return group.activity * group.of(channels.gain).sum();
}

double Prior::load(Index pilot_length) const {
  double modes = 0, spanned = 0;
  for (Index g = 0; const GroupChannels& group : channels.groups) {
    const double peak = group.peak(), rank = antennas() / peak;
    const auto snr = peak * group.of(channels.gain).array() / noise;
    modes += activity.groups()[g++].activity * rank * (snr / (1 + snr)).sum();
    spanned += rank;
  }
  return modes / std::min<double>(spanned, antennas()) / pilot_length;
}

double Prior::dynamic_range(Index pilot_length) const {
  double strongest = 0, load = 0;
  for (Index g = 0; const GroupChannels& group : channels.groups) {
    const double peak = group.peak();
    strongest = std::max(strongest, peak * group.of(channels.gain).maxCoeff());
    load += peak * mean_power(g++) / pilot_length;
  }
  return (strongest + load) / noise;
}

}  // namespace grantfree::receiver
