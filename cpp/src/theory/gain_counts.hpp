#pragma once

#include "grantfree/prediction.hpp"

namespace grantfree {

/// `gain` has one value for all devices, or one each. Many gains become two for each narrow range,
/// in one pass, so that nothing else in the theory takes longer for more devices.
GainCounts count_gains(Index devices, const Eigen::Ref<const Vector<double>>& gain);

}  // namespace grantfree
