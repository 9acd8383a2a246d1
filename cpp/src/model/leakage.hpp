#pragma once

#include <vector>

#include "numerics/dense.hpp"

namespace grantfree {

/// The noise that a group meets when it is processed alone: the receiver's own, which is 1, plus
/// the mean power that the other groups put on a pilot symbol.
class Leakage {
 public:
  struct Source {
    double load;   ///< The sum of activity * gain over the group, per pilot symbol.
    Dense factor;  ///< The covariance is inner(factor, factor). No rows if it is the identity.
  };

  explicit Leakage(std::vector<Source> groups);

  /// The part that is the same in all directions.
  double white(Index group) const { return white_[group]; }
  /// All of it, along the orthonormal rows of `subspace`.
  Dense noise(Index group, const Dense& subspace) const;

 private:
  std::vector<Source> groups_;
  std::vector<double> white_;
};

}  // namespace grantfree
