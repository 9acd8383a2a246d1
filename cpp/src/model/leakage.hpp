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
  double white(Index group) const;
  /// All of it, along the orthonormal rows of `subspace`.
  Dense noise(Index group, const Dense& subspace) const;

 private:
  /// The mean power of some groups: white I + inner(factor, factor).
  struct Sum {
    double white = 0;
    Dense factor;
  };

  /// Calls `action` on about log2(groups) sums, which together hold every group but this one.
  /// Taking a strong group out of the total instead would lose the weak ones to rounding.
  template <class Action>
  void for_others(Index group, Action action) const {
    for (Index node = groups_ + group; node > 1; node /= 2) action(tree_[node ^ 1]);
  }

  Index groups_;
  /// Group g is node groups_ + g, and node i above 1 is the sum of nodes 2 i and 2 i + 1.
  std::vector<Sum> tree_;
};

}  // namespace grantfree
