#pragma once

#include "receiver/estimator.hpp"

namespace grantfree::receiver {

/// A group's activity as one slot shows it. The stated activity counts as one more active device
/// among as many as that takes, so that an empty slot does not make detection impossible.
double estimate_activity(const Population& stated, const Eigen::VectorXd& probability);

/// Learns the activities and the noise variance within a slot, between runs of the solver.
class SlotLearner {
 public:
  SlotLearner(const Prior& stated, const Context& context);

  void reset();
  /// Moves `prior` towards what a run under it showed. Returns false, and leaves it alone, if it
  /// is there already.
  bool step(const Outcome& outcome, const Eigen::VectorXd& probability, Prior& prior);

 private:
  /// Noise and activity can explain the same power, along which plain steps crawl. So a parameter
  /// takes longer strides while it keeps its direction.
  struct Stride {
    double length = 1, last = 0;
    double take(double wanted);
  };

  const Prior& stated_;
  double samples_;
  Learning wanted_;
  bool lowered_ = false;
  Stride noise_;
  std::vector<Stride> activity_;
};

}  // namespace grantfree::receiver
