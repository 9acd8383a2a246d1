#pragma once

#include <array>
#include <span>

#include "grantfree/receiver_options.hpp"

namespace grantfree::receiver {

/// All that the plan knows of a problem.
struct Sizes {
  Index pilot_length = 0, antennas = 0;
  Index layers = 1;
  double modes = 0;       ///< Layers in which a device is heard, summed over the devices.
  double layer_loss = 0;  ///< See Layers::loss.
  double audible = 0;     ///< Devices that are expected to be active and above the noise.
};

struct Attempt {
  Algorithm algorithm;
  int iterations;      ///< Its limit, unless the options set one.
  double damping = 0;  ///< Of EP.
};

/// The runs that a slot may get, in order. Those after the first are made only if it fails.
struct Plan {
  std::span<const Attempt> attempts() const { return std::span(list).first(count); }
  void add(const Attempt& attempt) { list.at(count++) = attempt; }

  std::array<Attempt, 5> list{};
  size_t count = 0;
  bool affords_exact = false;  ///< Whether to set up the exact covariance over pilot symbols.
  bool ep_is_cheap = false, ep_is_better = false;
};

/// Throws std::invalid_argument if the options name an algorithm that these sizes do not allow.
Plan make_plan(const Sizes& sizes, const ReceiverOptions& options);

}  // namespace grantfree::receiver
