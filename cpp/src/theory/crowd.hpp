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

/// The groups of a block at one fixed point of a finite cell: who takes pilot dimensions from whom.
class Crowd {
 public:
  /// The point is the fixed point at `factor` times the mean load.
  Crowd(const Traffic& traffic, const Block& block, const Point& point, double factor);

  /// For each group: what its devices see, and the law of the load that they meet.
  std::vector<Load> loads;
  std::vector<LoadLaw> laws;

 private:
  LoadLaw law_of(const Traffic& traffic, const Flat& identity, Index group) const;

  // A column or an entry for each group.
  Eigen::MatrixXd reach_;    // The dimensions that it takes if all are active, as a whitened Flat.
  Eigen::ArrayXd activity_;  // The share of that which it takes on average.
  Eigen::ArrayXd variance_;  // The relative variance of what it takes.
  Eigen::ArrayXd active_, silent_share_;
};

}  // namespace grantfree
