#pragma once

#include "receiver/devices.hpp"

namespace grantfree::receiver {

/// One received block.
struct Slot {
  Slot(Index antennas, Index pilot_length) : received(antennas, pilot_length) {}

  /// `noise`, or more where rounding to `epsilon` of the received power would swamp it.
  double resolvable(double noise, double epsilon) const {
    return std::max(noise, epsilon * energy / (received.height() * received.width()));
  }

  Panel<double> received;  ///< Y transposed, in units of the stated noise.
  double energy = 0;
};

}  // namespace grantfree::receiver
