#pragma once

#include "receiver/channels/layers.hpp"
#include "receiver/context.hpp"

namespace grantfree::receiver {

/// Walks over the links of some devices, layer by layer. Access points are independent problems, so
/// each thread serves a range of them.
class Roster {
 public:
  /// `layers` must outlive it.
  Roster(const Context& context, Index devices, const Layers& layers);

  Index threads() const { return std::ssize(first_layer_) - 1; }
  Index thread_of(Index layer) const { return thread_of_[layer]; }

  /// Calls action(layer) for every layer.
  template <class Action>
  void for_layers(Action action) const {
    for_ranges([&](Index first, Index end) {
      for (Index l = first; l < end; ++l) action(l);
    });
  }
  /// Calls action(layer, links) for every layer, with the links of `devices` that it hears over
  /// this noise.
  template <class Action>
  void visit(const ChannelPrior& prior, DeviceList devices, double noise, Action action) {
    devices_ = devices;
    noise_ = noise;
    for_ranges([&](Index first, Index end) {
      sort(first, end);
      for (Index l = first; l < end; ++l) action(l, heard(prior, l));
    });
  }
  /// The same for the devices of the last visit, whose list must still exist.
  template <class Action>
  void revisit(const ChannelPrior& prior, Action action) {
    for_layers([&](Index l) { action(l, heard(prior, l)); });
  }

 private:
  template <class Action>
  void for_ranges(Action action) const {
    const auto job = [&](Index thread) {
      if (thread < threads()) action(first_layer_[thread], first_layer_[thread + 1]);
    };
    threads() == 1 ? job(0) : team_.run(job);
  }
  /// In a network, lists the devices' links at these points.
  void sort(Index first, Index end);
  LinkList heard(const ChannelPrior& prior, Index layer);

  const Layers& layers_;
  kernels::Team& team_;
  std::vector<Index> first_layer_{0}, thread_of_;
  /// For each access point of a network. Otherwise one, which is filled for each layer in turn.
  std::vector<std::vector<Link>> lists_;
  DeviceList devices_;
  double noise_ = 1;
};

}  // namespace grantfree::receiver
