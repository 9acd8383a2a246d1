#pragma once

#include <vector>

#include "grantfree/prediction.hpp"

namespace grantfree {

/// A group's devices as a few gains with weights, for sums of smooth functions of the log gain.
struct GainRule {
  struct Node {
    double gain, devices;
  };

  /// Zero gains are left out.
  GainRule(const GainCounts& counts, double activity, Signature signature);
  /// One device.
  GainRule(double gain, double activity, Signature signature);

  /// The many-antenna limit: only the active devices are left, and they and their choices are
  /// known.
  void reveal_activity();

  /// The sum of activity * gain, over all paths.
  double energy() const;

  double activity;
  Signature signature;
  double revealed_information = 0;  ///< Nats.
  std::vector<Node> nodes;
};

/// The range of log SNR over which a polynomial of degree 15 follows the decoupled channel to 1e-9.
/// Detection sets in more abruptly when the prior odds of a choice are long.
double smooth_range(double activity, Index choices);

/// Of whether a device is active and with which choice, in nats.
double prior_entropy(double activity, Index choices);

}  // namespace grantfree
