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

/// A scalar for each device of a tile.
template <class Real>
using PerTile = std::array<Real, tile_size>;

/// Calls action(tile) on consecutive tiles of a list of devices or links.
template <class List, class Action>
void for_each_tile(const List& list, Action action) {
  const std::span<const typename List::value_type> all(list);
  for (size_t first = 0; first < all.size(); first += tile_size) {
    action(all.subspan(first, std::min<size_t>(tile_size, all.size() - first)));
  }
}

}  // namespace grantfree::receiver
