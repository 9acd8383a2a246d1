#pragma once

#include "receiver/budget.hpp"
#include "receiver/posterior.hpp"
#include "receiver/slot.hpp"

namespace grantfree::receiver {

/// The constant inputs of one run.
struct Task {
  const Slot& slot;
  const Prior& prior;  ///< Has the modes of the prior that the algorithm was built for.
  Budget budget{};     ///< Its iterations are set.
  double damping = 0;  ///< For EP, unless the options fix it.
  /// Whether to end, as inconsistent, as soon as the residual stays far above the noise. A run that
  /// goes on invents devices to absorb it, which makes the estimates worse and hides the cause.
  bool watchful = false;
  /// For EP and covariance ML: a result to go on from, and a cautious value of each of its
  /// probabilities. Devices that are implausible even so keep their results, unless the run moves
  /// far from its start.
  const Posterior* start = nullptr;
  const Eigen::VectorXd* plausibility = nullptr;
};

/// An algorithm that turns a slot into a posterior. It owns scratch memory and no results.
class Inference {
 public:
  virtual ~Inference() = default;
  virtual void run(const Task& task, Posterior& result) = 0;
};

}  // namespace grantfree::receiver
