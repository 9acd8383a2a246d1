#pragma once

#include "theory/block.hpp"
#include "theory/traffic.hpp"

namespace grantfree {

/// The law of the factor by which a slot's load exceeds the mean load. That is a sum of many
/// Bernoulli variables, whose power 2/3, the level, is close to normal far into the tails.
struct LoadLaw {
  static constexpr double power = 2.0 / 3;

  double level_at(double deviations) const { return centre + deviations * deviation; }
  double probability_above(double level) const;

  double centre, deviation;
};

/// What a group's devices see at a fixed point, in a large system.
Load load_of(const BlockGroup& group, const Modes& modes);

/// For each group of a block: what its devices see, and the law of the load that they meet.
struct Crowd {
  /// The point is the fixed point of a finite cell at `factor` times the mean load.
  Crowd(const Traffic& traffic, const Block& block, const Point& point, double factor);

  std::vector<Load> loads;
  std::vector<LoadLaw> laws;
};

}  // namespace grantfree
