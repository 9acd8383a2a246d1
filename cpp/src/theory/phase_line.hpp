#pragma once

#include <deque>
#include <span>
#include <vector>

#include "grantfree/phases.hpp"
#include "theory/curve.hpp"

namespace grantfree {

/// One point of a phase diagram, summed over the blocks.
struct PhaseCell {
  double energy = 0, amp_error = 0, bayes_error = 0;
  bool optimal = true, unique = true, converged = true;
};
using PhaseLine = std::vector<PhaseCell>;

/// For a model whose blocks are all scalar, one table each serves every pilot length and power.
class PhaseTables {
 public:
  explicit PhaseTables(const Model& model);

  bool possible() const { return !tables_.empty(); }
  /// Along the pilot length at this power, or along the power.
  PhaseLine line(Parameter along, std::span<const double> values, double power = 1);

 private:
  double pilot_length_;
  std::deque<LoadTable> tables_;
  std::vector<double> dimensions_;
};

/// For any model, along any parameter but the antennas. The values run from hard to easy.
PhaseLine continued_line(const Model& model, Parameter along, std::span<const double> values);

}  // namespace grantfree
