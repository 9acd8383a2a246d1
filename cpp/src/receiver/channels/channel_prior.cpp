#include "receiver/channels/channel_prior.hpp"

namespace grantfree::receiver {

void ChannelPrior::add_group(DeviceSpan devices, Matrix<Complex> factor) {
  group_of.insert(group_of.end(), devices.count, std::ssize(groups));
  groups.push_back({devices, std::move(factor)});
}

ChannelPrior ChannelPrior::part(DeviceList devices) const {
  ChannelPrior own{.antennas = antennas,
                   .gain = gain(Eigen::VectorX<Id>::Map(devices.data(), std::ssize(devices))),
                   .weight = weight,
                   .coordinates = coordinates};
  if (network) own.network = std::make_shared<const Network>(*network, devices);
  for_each_run(
      devices, [&](Id n) { return group_of[n]; },
      [&](DeviceList run) {
        own.add_group({Id(run.data() - devices.data()), Id(run.size())},
                      groups[group_of[run[0]]].factor);
      });
  return own;
}

Eigen::VectorXd ChannelPrior::peaks() const {
  Eigen::VectorXd power = gain;
  for (const GroupChannels& group : groups) group.of(power) *= group.peak();
  return power;
}

bool ChannelPrior::isotropic() const {
  return !network && std::ranges::all_of(groups, &GroupChannels::isotropic);
}

bool ChannelPrior::same_as(const ChannelPrior& other) const {
  const auto same = [](const GroupChannels& one, const GroupChannels& two) {
    return one.count == two.count && one.factor.size() == two.factor.size() &&
           one.factor == two.factor;
  };
  return network == other.network && gain == other.gain &&
         std::ranges::equal(groups, other.groups, same);
}

Index ChannelPrior::layers() const {
  if (network) return std::ssize(network->points);
  return isotropic() ? 1 : antennas;
}

Index ChannelPrior::dimensions() const {
  Index total = 0;
  for (const GroupChannels& group : groups) total += rank(group);
  return std::min(total, antennas);
}

Matrix<Complex> ChannelPrior::factor(const GroupChannels& group) const {
  return group.isotropic() ? Matrix<Complex>::Identity(antennas, antennas) : group.factor;
}

}  // namespace grantfree::receiver
