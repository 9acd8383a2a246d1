#pragma once

#include "theory/cohorts.hpp"

namespace grantfree {

/// How many devices are active in a slot.
struct Traffic {
  /// `active` is that of PredictionOptions.
  Traffic(const Model& model, const std::vector<Index>& active);

  /// A pool is a set of groups whose number of active devices is fixed.
  Index pool_of(const Cohort& cohort) const { return pool_variance.size() > 1 ? cohort.group : 0; }

  Index pilot_length;
  std::vector<Cohort> cohorts;        ///< With the activities that give the counts on average.
  std::vector<double> pool_variance;  ///< Of each pool's count, if it were not fixed.
};

}  // namespace grantfree
