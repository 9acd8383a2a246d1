#pragma once

#include <vector>

#include "grantfree/model.hpp"

namespace grantfree {

/// How many devices are active in a slot.
struct Traffic {
  /// `active` is that of PredictionOptions.
  Traffic(const Model& stated, const std::vector<Index>& active);

  Model model;         ///< With the activities that give the counts on average.
  bool fixed_total;    ///< Whether every slot has the same number of active devices.
  bool fixed_in_each;  ///< Whether that holds in each group as well.
  double variance = 0;  ///< Of the total, if it were not fixed.
};

}  // namespace grantfree
