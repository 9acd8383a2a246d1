#pragma once

#include <optional>
#include <vector>

#include "grantfree/detection.hpp"

namespace grantfree {

enum class Precision { float32, float64 };

/// What to estimate from the data, starting from the model's values.
struct Learning {
  bool activity = false;        ///< Afresh in each slot.
  bool noise_variance = false;  ///< Afresh in each slot.
  bool gain = false;            ///< Over many slots.
  bool covariance = false;      ///< Over many slots.
};

struct ReceiverOptions {
  Algorithm algorithm = Algorithm::automatic;
  int threads = 1;  ///< 1 to 1024, sharing the work of each slot.
  /// The least precision of the arithmetic; double is used where the gains need it.
  Precision precision = Precision::float32;

  /// Decide active when llr exceeds this: one value, or one per group. With neither this nor
  /// `false_alarm`, it is log((1 - activity) / activity), which makes the fewest errors.
  std::vector<double> threshold;
  /// Or give each device the threshold with this false-alarm rate, in (0, 1): one, or one per
  /// group.
  std::vector<double> false_alarm;

  bool per_group = false;  ///< Treat each group alone in its subspace, with the others as noise.
  Learning learn;
  bool known_gains = true;  ///< If false, covariance_ml ignores the model's gains.

  std::optional<int> max_iterations;  ///< Per slot, over all attempts; at least 1.
  std::optional<double> time_limit;   ///< Seconds per slot, checked between iterations.
  std::optional<double> tolerance;    ///< Of the last step, relative to the noise; at least 0.
  std::optional<double> damping;      ///< Share of the old state kept, in [0, 1); else adaptive.
  bool screening = true;              ///< Skip the devices and the links that cannot matter.
};

}  // namespace grantfree
