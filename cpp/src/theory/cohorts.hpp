#pragma once

#include <span>
#include <vector>

#include "grantfree/prediction.hpp"

namespace grantfree {

/// Devices that differ in nothing but one gain: a whole group, or else one device of it.
struct Cohort {
  /// One for all its devices, or one each.
  Eigen::VectorBlock<const Vector<double>> gain(const Model& model) const;

  Index group, first, devices;  ///< `first` counts within the group.
  double activity;
};

/// In the order of the devices. Throws std::invalid_argument if the theory does not cover it.
std::vector<Cohort> cohorts_of(const Model& model);

/// The predictions for a group's cohorts.
inline std::span<const GroupPrediction> cohorts_of(const GroupPrediction& group) {
  return group.members.empty() ? std::span(&group, 1) : std::span(group.members);
}

}  // namespace grantfree
