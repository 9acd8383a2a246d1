#pragma once

#include <cmath>
#include <vector>

#include "receiver/channels/network.hpp"

namespace grantfree::receiver {

/// Devices whose channels share a shape: a group of the model, or one device with its own.
struct GroupChannels : DeviceSpan {
  /// antennas x rank, with orthogonal columns and an energy of 1 per antenna, less the modes that
  /// are far below the noise. Empty if isotropic.
  Matrix<Complex> factor;

  bool isotropic() const { return factor.size() == 0; }
  /// The variance along the strongest mode.
  double peak() const { return isotropic() ? 1 : factor.colwise().squaredNorm().maxCoeff(); }
};

/// The channel of an active device is CN(0, gain * factor factor^H). The denoisers in this folder
/// apply this prior to what AMP and EP observe.
struct ChannelPrior {
  Index antennas = 0;
  Eigen::VectorXd gain;  ///< Per device: the mean power per antenna.
  std::vector<GroupChannels> groups{};
  std::vector<Id> group_of{};
  /// What a unit of power in each coordinate adds to the mean power over the receiver's antennas.
  /// The coordinates are those antennas, except in a Subspace.
  Eigen::VectorXd weight = Eigen::VectorXd::Constant(antennas, 1 / double(antennas));
  /// Only with several access points. All devices are then one group, and the coordinates of a
  /// device's channel are those of its links.
  std::shared_ptr<const Network> network{};

  /// The coordinates of the block. With many more antennas than symbols, an isotropic block is
  /// turned so that only the first T are not zero, and the rest are left out.
  Index coordinates = antennas;

  void add_group(DeviceSpan devices, Matrix<Complex> factor);

  /// For some devices, in rising order. Groups that have none of them are left out.
  ChannelPrior part(DeviceList devices) const;

  /// Whether all antennas are alike, which those of a network are not.
  bool isotropic() const;
  /// Whether all that depends on the one can serve the other.
  bool same_as(const ChannelPrior& other) const;
  Index rank(const GroupChannels& group) const {
    return group.isotropic() ? antennas : group.factor.cols();
  }
  /// Each device's power along its strongest mode.
  Eigen::VectorXd peaks() const;
  /// An upper bound on the dimensions that the channels span.
  Index dimensions() const;
  /// Blocks of antennas that can each have their own noise: see Layers.
  Index layers() const;
  /// The most layers that hear one device, and the most coordinates of its channel.
  Index places() const { return network ? network->places : layers(); }
  Index columns() const { return network ? network->columns : coordinates; }
  /// The group's factor, with the identity written out.
  Matrix<Complex> factor(const GroupChannels& group) const;

  /// The mean power over the receiver's antennas of a vector in these coordinates.
  template <class Channel>
  double antenna_power(const Channel& channel) const {
    return weight.head(channel.size()).dot(channel.cwiseAbs2().template cast<double>());
  }
  /// The same for a device's channel, also in a network.
  template <class Channel>
  double antenna_power(Id device, const Channel& channel) const {
    if (!network) return antenna_power(channel);
    double total = 0;
    for (const Link& link : network->links(device)) {
      total += network->points[link.layer].weight / link.width *
               channel.segment(link.column, link.width).squaredNorm();
    }
    return total;
  }

  template <class Real>
  void gather(DeviceList tile, PerTile<Real>& values) const {
    std::ranges::transform(tile, values.begin(), [&](Id n) { return gain[n]; });
  }
  /// Writes each device's power if it is active with this probability.
  template <class Probabilities>
  void weigh(const Probabilities& probability, Eigen::VectorXd& power) const {
    power = probability * gain.array();
  }
};

/// The llr of `modes` equal modes, one device at a time: see kernels::Evidence.
inline double gaussian_llr(double gain, double precision, double energy, Index modes) {
  return gain / (1 + gain * precision) * energy - modes * std::log1p(gain * precision);
}

/// A device's posterior given that it is active, in units of the noise that it sees and summed over
/// its modes.
template <class Real>
struct Moments {
  Real energy;    ///< |E[h]|^2
  Real variance;  ///< tr Cov(h)

  /// E[|s|^2], |E[s]|^2 and tr Cov(s) of the signal s, which is h with this probability, or zero.
  Real power(Real probability) const { return probability * (energy + variance); }
  Real mean_energy(Real probability) const { return probability * probability * energy; }
  Real spread(Real probability) const {
    return probability * (variance + (1 - probability) * energy);
  }
};

}  // namespace grantfree::receiver
