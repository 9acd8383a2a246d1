#pragma once

#include "theory/solver.hpp"

namespace grantfree {

/// The prediction for a whole model from one solution of each of its blocks.
Prediction report(const Model& model, const Blocks& blocks,
                  const std::vector<const Solution*>& solutions);
Prediction report(const Model& model, const Blocks& blocks, const std::vector<Solution>& solutions);

}  // namespace grantfree
