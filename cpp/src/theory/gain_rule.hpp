#pragma once

#include <vector>

#include "grantfree/types.hpp"

namespace grantfree {

/// A group's devices as a few gains with weights, for sums of smooth functions of the log gain.
struct GainRule {
  struct Node {
    double gain, devices;
  };

  /// `gain` has one value for all devices, or one each. Zero gains are left out.
  GainRule(Index devices, double activity, const Vector<double>& gain);

  /// The many-antenna limit: only the active devices are left, and they are known.
  void reveal_activity();

  /// The sum of activity * gain.
  double energy() const;

  double activity;
  double revealed_information = 0;  ///< Nats.
  std::vector<Node> nodes;
};

/// The range of log SNR over which a polynomial of degree 15 follows the decoupled channel to 1e-9.
/// Detection sets in more abruptly when the prior odds are long.
double smooth_range(double activity);

double binary_entropy(double probability);

}  // namespace grantfree
