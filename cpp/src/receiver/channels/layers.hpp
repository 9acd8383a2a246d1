#pragma once

#include "receiver/channels/channel_prior.hpp"

namespace grantfree::receiver {

/// Splits the antenna space into layers that each have their own covariance over pilot
/// symbols, with none between them. An isotropic model is one layer of all antennas, and in a
/// network each access point is one. Otherwise each direction of a common basis is a layer, which
/// is exact when the groups' covariances commute, as orthogonal ones do.
struct Layers {
  explicit Layers(const ChannelPrior& prior);

  /// A layer's first coordinate, and their number.
  Index first(Index layer) const { return network ? network->points[layer].first : layer * width; }
  Index width_of(Index layer) const { return network ? network->points[layer].antennas : width; }

  /// The antennas that so many coordinates stand for: see ChannelPrior::coordinates.
  Index modes(Index coordinates) const { return coordinates + omitted; }

  /// A zero for every link, at its row and cell.
  Matrix<double> scalars(Index devices) const {
    return network ? Matrix<double>::Zero(1, network->size())
                   : Matrix<double>::Zero(devices, count);
  }

  /// Calls action(link) for each link of a device.
  template <class Action>
  void for_links(const ChannelPrior& prior, Id device, Action action) const {
    if (network) {
      for (const Link& link : network->links(device)) action(link);
    } else {
      for (Index l = 0; l < count; ++l) action(link(prior, device, l));
    }
  }

  /// A device's link in one layer. Its share is zero if there is none.
  Link find(const ChannelPrior& prior, Id device, Index layer) const {
    if (!network) return link(prior, device, layer);
    const LinkList links = network->links(device);
    const auto found = std::ranges::find(links, layer, &Link::layer);
    return found == links.end() ? Link{} : *found;
  }

  // Without a network, a device has a link in every layer, and these three describe it.
  Link link(const ChannelPrior& prior, Id device, Index layer) const {
    const Id l = Id(layer), column = Id(layer * width);
    return {device, l, l, column, Id(width), device, l, column, share(prior.group_of[device], l)};
  }
  double gain(const ChannelPrior& prior, Id device, Index layer) const {
    return prior.gain[device] * share(prior.group_of[device], layer);
  }
  /// Whether the device is more than negligible there.
  bool hears(const ChannelPrior& prior, Id device, Index layer, double noise) const {
    return share(prior.group_of[device], layer) > tuning::layers::least_share ||
           gain(prior, device, layer) > tuning::layers::least_snr * noise;
  }

  std::shared_ptr<const Network> network;
  Index count, width;  ///< The second is that of the widest.
  Index omitted;
  Index places, columns;   ///< See ChannelPrior::places.
  Matrix<Complex> basis;   ///< Unitary, with a layer per column. Empty unless correlated.
  Matrix<double> share;    ///< groups x layers: the power of a channel of unit gain.
  Eigen::VectorXd weight;  ///< ChannelPrior::weight, for each layer as a whole.
  /// Per group, its factor in this basis if that couples the layers, and otherwise nothing.
  std::vector<Matrix<Complex>> coupled;
  /// How much larger the information in a channel looks with independent layers, relative to the
  /// truth, in the worst group.
  double loss = 0;
};

}  // namespace grantfree::receiver
