#pragma once

#include "receiver/channels/channel_prior.hpp"
#include "receiver/context.hpp"
#include "receiver/slot.hpp"

namespace grantfree::receiver {

/// The exact linear MMSE estimate for any covariances, when device n is Gaussian with the power
/// `power[n]`. With s = sqrt(power) A d, it solves (noise I + H^H H) d = H^H Y by conjugate
/// gradients, scaled by the diagonal, which takes out the spread of gains and modes.
class LinearMmse {
 public:
  LinearMmse(const Context& context, const ChannelPrior& prior);

  /// Stops when the error that is left is `tolerance` of the posterior's own, in amplitude.
  /// Returns whether it got there.
  bool solve(const Slot& slot, double noise, const Eigen::VectorXd& power, double tolerance,
             int max_iterations);

  /// The devices of positive power, and their estimates row by row.
  DeviceList devices() const { return devices_; }
  const Panel<double>& estimates() const { return product_; }

 private:
  struct GroupFactor : DeviceSpan {
    Index rank;
    bool isotropic;
    Panel<double> adjoint, transpose, signal;  ///< A^H, A^T, and rank x T scratch.
    MatchedFilter<double> filter;
    DeviceList present;
  };

  /// Calls action(row, pilots) on each tile of the group, with its pilots.
  template <class Action>
  void for_tiles(const GroupFactor& group, Action action);
  /// out = H^H block
  void correlate(const Panel<double>& block, const Panel<double>& out);
  /// block_ = H coordinates
  void synthesize(const Panel<double>& coordinates);

  const Pilots& pilots_;
  Algebra<double> algebra_;
  std::vector<GroupFactor> groups_;
  std::vector<Id> devices_;
  Eigen::VectorXd amplitude_;
  Panel<double> gathered_, tile_, block_;
  /// A row per present device.
  Panel<double> solution_, residual_, direction_, product_, scaling_;
};

}  // namespace grantfree::receiver
