#pragma once

#include <algorithm>
#include <optional>

#include "receiver/tuning.hpp"

namespace grantfree::receiver {

/// Damps AMP harder when successive residuals point against each other, and eases off slowly.
class Damping {
 public:
  /// Devices that take `turns` need less of it.
  explicit Damping(std::optional<double> fixed, Index turns = 1)
      : adaptive_(!fixed),
        least_(tuning::amp::least_damping / double(turns * turns)),
        keep_(fixed.value_or(least_)) {}

  /// The share of the old state to keep, given the cosine between the last two residuals.
  double next(double cosine) {
    using namespace tuning::amp;
    if (!adaptive_) return keep_;
    const double conflict = std::clamp(-cosine / conflict_range, 0.0, 1.0);
    keep_ = conflict > 0 ? keep_ + damping_rise * conflict * (1 - keep_) : damping_decay * keep_;
    return keep_ = std::clamp(keep_, least_, most_damping);
  }

 private:
  bool adaptive_;
  double least_, keep_;
};

}  // namespace grantfree::receiver
