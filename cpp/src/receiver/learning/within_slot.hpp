#pragma once

#include "receiver/posterior.hpp"

namespace grantfree::receiver {

/// A group's activity as one slot shows it. The stated activity counts as one more active device
/// among as many as that takes, so that an empty slot does not make detection impossible.
double estimate_activity(const ActivityPrior::GroupActivity& stated, const Posterior& posterior);

/// Learns the activities and the noise variance within a slot, between runs. It is the only writer
/// of the prior that it hands out.
class SlotLearner {
 public:
  SlotLearner(const Prior& stated, const Learning& wanted);

  /// Returns the learnt prior, which begins as the stated one.
  const Prior& start(const Prior& stated);
  /// Moves it towards what a run under it showed. Returns false, and leaves it alone, if it is
  /// there already.
  bool step(const Prior& stated, const Posterior& posterior);

  bool learns_noise() const { return wanted_.noise_variance; }

 private:
  /// Noise and activity can explain the same power, along which plain steps crawl. So a parameter
  /// takes longer strides while it keeps its direction.
  struct Stride {
    double length = 1, last = 0;
    double take(double wanted);
  };

  Prior prior_;
  Learning wanted_;
  bool lowered_ = false, first_ = true;
  Stride noise_;
  std::vector<Stride> activity_;
};

}  // namespace grantfree::receiver
