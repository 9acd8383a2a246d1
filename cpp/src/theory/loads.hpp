#pragma once

#include "theory/solver.hpp"
#include "theory/traffic.hpp"

namespace grantfree {

/// For each of the block's groups, the loads of a finite cell and their probabilities. `mean` is
/// the fixed point of the large system.
std::vector<std::vector<Load>> finite_loads(const Traffic& traffic, const Block& block,
                                            const Solution& mean, Estimator estimator);

}  // namespace grantfree
