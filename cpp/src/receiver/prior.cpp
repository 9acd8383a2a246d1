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

Prior::Prior(Index antennas, Eigen::VectorXd gain, ActivityPrior activity)
    : channels{antennas, std::move(gain)},
      activity(std::move(activity)),
      background(Eigen::VectorXd::Zero(antennas)) {}

Prior::Prior(const Model& model, const Pilots& pilots, double headroom,
             std::shared_ptr<const Network> network)
    : Prior(model.antennas(), Eigen::VectorXd(pilots.devices()),
            {pilots.devices(), pilots.layout()}) {
  const Index width = model.columns();
  for (Index g = 0; const Group& group : model.groups()) {
    activity.add_group({Id(model.first_device(g) * width), Id(group.devices * width)},
                       group.activity, group.device_activity);
    if (!network) add_channels(model, g, pilots, headroom);
    ++g;
  }
  if (!network) return;
  channels.gain = network->gain;
  channels.add_group({0, Id(devices())}, {});
  background = network->background(pilots, activity.activities());
  channels.network = std::move(network);
}

void Prior::add_channels(const Model& model, Index g, const Pilots& pilots, double headroom) {
  const Group& group = model.groups()[g];
  const Index count = group.device_covariance->empty() ? group.devices : 1, width = model.columns();
  // The modes should not change whenever a device's own activity does.
  const double busy = count == 1                         ? 1
                      : group.device_activity.size() > 0 ? typical_activity(group.activity)
                                                         : group.activity;
  for (Index first = 0; first < group.devices; first += count) {
    const DeviceSpan span{Id((model.first_device(g) + first) * width), Id(count * width)};
    const Matrix<Complex>& factor = model.factor(g, first);
    const double power = group.isotropic() ? 1 : factor.squaredNorm() / antennas();
    auto gain = span.of(channels.gain);
    for (Index i = 0; i < span.count; ++i) {
      const double norm = pilots.norm(span.first + i);
      gain[i] = group.gain_of(first + i / width) / model.noise_variance() * power * norm * norm;
    }
    const double strongest = gain.maxCoeff();
    require(strongest <= limits::snr, "groups[", g, "].gain times the energy of its pilots is ",
            strongest, " times noise_variance; the limit is ", limits::snr);
    const double reach =
        headroom * (strongest + busy * gain.sum() / double(model.choices() * pilots.length()));
    channels.add_group(span, group.isotropic() || power == 0
                                 ? Matrix<Complex>()
                                 : significant_modes(factor, power, reach));
  }
}

Prior Prior::part(DeviceList devices) const {
  Prior own(antennas(), {}, activity.part(devices));
  own.channels = channels.part(devices);
  own.noise = noise;
  own.background = background;
  own.noise_is_stated = noise_is_stated;
  return own;
}

void Prior::mean_power(Eigen::VectorXd& power) const {
  channels.weigh(activity.activities().array(), power);
}

double Prior::mean_power(Index g) const {
  const GroupChannels& group = channels.groups[g];
  return group.of(activity.activities()).dot(group.of(channels.gain));
}

double Prior::load(Index pilot_length) const {
  double modes = 0, spanned = 0;
  for (const GroupChannels& group : channels.groups) {
    const double peak = group.peak(), rank = antennas() / peak;
    const auto snr = peak * group.of(channels.gain).array() / noise;
    modes += rank * (group.of(activity.activities()).array() * snr / (1 + snr)).sum();
    spanned += rank;
  }
  return modes / std::min<double>(spanned, antennas()) / pilot_length;
}

double Prior::dynamic_range(Index pilot_length) const {
  double strongest = 0, load = 0;
  if (channels.network) {
    for (Index l = 0; const Network::Point& point : channels.network->points) {
      strongest = std::max(strongest, point.peak / (noise + background[l++]));
    }
    return strongest;
  }
  for (Index g = 0; const GroupChannels& group : channels.groups) {
    const double peak = group.peak();
    strongest = std::max(strongest, peak * group.of(channels.gain).maxCoeff());
    load += peak * mean_power(g++) / pilot_length;
  }
  return (strongest + load) / noise;
}

}  // namespace grantfree::receiver
