#pragma once

#include "receiver/site_system.hpp"

namespace grantfree::receiver {

/// Covariance ML: coordinate descent on the likelihood of Y Y^H over each device's power, which
/// known gains cap. Rank-one updates of K^-1 lose digits, so it works in double precision.
class PowerFit {
 public:
  explicit PowerFit(const Context& context);
  PowerFit(const PowerFit&) = delete;

  /// Writes the powers. The outcome's trace is that of K^-1 at the start of the last sweep.
  Outcome run(const Slot& slot, int max_iterations, Eigen::VectorXd& power);

 private:
  /// Forms K^-1 and K^-1 Y afresh.
  void invert(const Slot& slot, double noise, const Eigen::VectorXd& power);
  /// Moves each power of a tile in turn to its best value. Returns the squared relative change of
  /// K.
  double descend(std::span<const Id> devices, Eigen::VectorXd& powers);

  const Context& context_;
  Algebra<double> algebra_;
  SiteSystem<double>::Workspace work_;
  SiteSystem<double> system_;
  Panel<double> inverse_, score_;
  Panel<double> filters_, outputs_;  ///< f^H K^-1 and f^H K^-1 Y for the pilots f of a tile.
  Panel<double> conjugate_, overlaps_;
  std::vector<Id> order_, present_;
};

}  // namespace grantfree::receiver
