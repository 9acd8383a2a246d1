#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "kernels/algebra.hpp"
#include "receiver/tuning.hpp"

namespace grantfree::receiver {

using kernels::Algebra;
using kernels::Form;
using kernels::Id;
using kernels::MatchedFilter;
using kernels::Panel;
using kernels::Rows;
using kernels::Triangle;
using tuning::tile_size;

/// The numbers of a group's devices, from `first` up to `end()`.
struct DeviceSpan {
  Id first = 0, count = 0;

  Id end() const { return first + count; }
  /// Their part of an array over all devices.
  template <class Array>
  auto of(Array& array) const {
    return array.segment(first, count);
  }
};

using DeviceList = std::span<const Id>;

/// Inside the receiver, each column of the pilots is a device with its own gain and channel. A
/// device of the model is a *sender*, whose columns are numbered in a row, choice by choice.
struct Layout {
  Id choices = 1, paths = 1;

  Id width() const { return choices * paths; }
  /// Whether each sender is one device.
  bool plain() const { return width() == 1; }
  /// The first column of this column's sender.
  Id first(Id device) const { return device - device % width(); }
  DeviceSpan senders(DeviceSpan columns) const {
    return {columns.first / width(), columns.count / width()};
  }
  /// That the sender whose columns begin at `first` is active, from their probabilities.
  double active(const Eigen::VectorXd& probability, Id first) const {
    double total = 0;
    for (Id c = 0; c < choices; ++c) total += probability[first + c * paths];
    return std::min(total, 1.0);
  }
  /// The first column of that sender's likeliest choice.
  Id best(const Eigen::VectorXd& llr, Id first) const {
    Id found = first;
    for (Id n = first; n < first + width(); n += paths) found = llr[n] > llr[found] ? n : found;
    return found;
  }
};

/// A scalar for each device of a tile.
template <class Real>
using PerTile = std::array<Real, tile_size>;

/// Calls action(tile) on consecutive tiles of a list of devices or links.
template <class List, class Action>
void for_each_tile(const List& list, Action action, size_t size = tile_size) {
  const std::span<const typename List::value_type> all(list);
  for (size_t first = 0; first < all.size(); first += size) {
    action(all.subspan(first, std::min(size, all.size() - first)));
  }
}

/// Calls action(run) on each run of a list's entries that have the same key.
template <class Entry, class Key, class Action>
void for_each_run(std::span<const Entry> list, Key key, Action action) {
  for (size_t first = 0, end = 0; first < list.size(); first = end) {
    const auto shared = key(list[first]);
    while (end < list.size() && key(list[end]) == shared) ++end;
    action(list.subspan(first, end - first));
  }
}

}  // namespace grantfree::receiver
