#pragma once

#include <functional>

#include "theory/solver.hpp"

namespace grantfree {

/// Gives the loads of each of a block's groups in a finite cell, from its large-system fixed point.
using LoadsOf = std::function<std::vector<std::vector<Load>>(const Block&, const Solution&)>;

/// The prediction for a whole model from one solution of each of its blocks. It is the large-system
/// limit unless `finite` is given.
Prediction report(const Model& model, const Blocks& blocks,
                  const std::vector<const Solution*>& solutions, const LoadsOf& finite = {});
Prediction report(const Model& model, const Blocks& blocks, const std::vector<Solution>& solutions,
                  const LoadsOf& finite = {});

}  // namespace grantfree
