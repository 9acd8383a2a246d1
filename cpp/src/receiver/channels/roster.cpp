#include "receiver/channels/roster.hpp"

namespace grantfree::receiver {

Roster::Roster(const Context& context, Index devices, const Layers& layers)
    : layers_(layers), team_(context.team), thread_of_(layers.count) {
  if (!layers.network) {
    lists_.emplace_back().reserve(devices);
    first_layer_.push_back(layers.count);
    return;
  }
  // Each thread gets about as many links.
  const Index total = layers.network->size() + 1;
  for (Index l = 0, before = 0; const Network::Point& point : layers.network->points) {
    const Index due = (before + point.links / 2) * team_.size() / total;
    if (l > 0 && due > threads()) first_layer_.push_back(l);
    thread_of_[l++] = threads();
    lists_.emplace_back().reserve(point.links);
    before += point.links;
  }
  first_layer_.push_back(layers.count);
}

void Roster::sort(Index first, Index end) {
  if (!layers_.network) return;
  for (Index l = first; l < end; ++l) lists_[l].clear();
  for (const Id n : devices_) {
    const LinkList links = layers_.network->links(n);
    auto link = std::ranges::lower_bound(links, first, {}, &Link::layer);
    for (; link != links.end() && link->layer < end; ++link) lists_[link->layer].push_back(*link);
  }
}

LinkList Roster::heard(const ChannelPrior& prior, Index layer) {
  if (layers_.network) return lists_[layer];
  lists_[0].clear();
  for (const Id n : devices_) {
    if (layers_.hears(prior, n, layer, noise_)) lists_[0].push_back(layers_.link(prior, n, layer));
  }
  return lists_[0];
}

}  // namespace grantfree::receiver
