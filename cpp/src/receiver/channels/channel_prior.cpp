#include "receiver/channels/channel_prior.hpp"

namespace grantfree::receiver {

void ChannelPrior::add_group(DeviceSpan devices, Matrix<Complex> factor) {
  group_of.insert(group_of.end(), devices.count, std::ssize(groups));
  groups.push_back({devices, std::move(factor)});
}

bool ChannelPrior::isotropic() const {
  return std::ranges::all_of(groups, &GroupChannels::isotropic);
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
