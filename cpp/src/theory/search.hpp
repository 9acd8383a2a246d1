#pragma once

#include "theory/solver.hpp"

namespace grantfree {

/// A model with more fixed points than this is refused.
inline constexpr std::size_t most_fixed_points = 10'000;

/// The fixed points of one block that decide its phase.
struct Phase {
  Solution amp, bayes;
  bool optimal;  ///< Whether the two are the same.
  bool unique;   ///< Whether there is no other fixed point.
};

Solution amp_fixed_point(const Block& block, double pilot_length);
Phase phase_of(const Block& block, double pilot_length);
/// The same from the two limits of state evolution, of which the informed one may be rough.
Phase phase_of(const Block& block, Solution amp, Solution informed);
/// Those that the search for the optimum meets, which include its nearest rivals.
std::vector<Solution> leading_fixed_points(const Block& block, double pilot_length);
std::vector<Solution> all_fixed_points(const Block& block, double pilot_length);

}  // namespace grantfree
