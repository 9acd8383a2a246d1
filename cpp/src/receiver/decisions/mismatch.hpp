#pragma once

#include "receiver/posterior.hpp"

// What the result of a run says about the run and about the model. A departure counts when it is
// both large and far beyond chance.

namespace grantfree::receiver {

/// Whether much more of the signal is left than the noise explains.
bool leaves_too_much(const Outcome& outcome);

/// A lower bar, for a run that can still be repeated with more noise.
bool shows_more_noise(const Outcome& outcome);

/// Whether the slot contradicts the prior's noise or activity, which can be learnt from one slot.
bool contradicts_levels(const Posterior& posterior, const Prior& prior);
/// A more sensitive test for too low a noise, which hides in surplus devices.
bool suggests_more_noise(const Posterior& posterior, const Prior& prior);
bool contradicts_gains(const Posterior& posterior, const ChannelPrior& prior);

/// Finds what no noise level or activity explains. An interferer, an offset or a distorted pilot
/// comes from one direction, so it shows in the residual or in the devices invented to explain it.
class StructureTest {
 public:
  StructureTest(const Context& context, const Prior& prior);

  bool fails(const Posterior& posterior, const Prior& prior);

 private:
  /// Whether `vectors`, as `count` samples in `dimensions`, favour some directions.
  bool directional(const Rows<double>& vectors, double count, double dimensions);

  const Context& context_;
  Algebra<double> algebra_;
  Panel<double> directions_, gram_;
};

}  // namespace grantfree::receiver
