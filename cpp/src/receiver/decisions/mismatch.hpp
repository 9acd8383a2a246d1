#pragma once

#include "receiver/posterior.hpp"

// What the result of a run says about the run and about the model. A departure counts when it is
// both large and far beyond chance.

namespace grantfree::receiver {

/// The nats by which `seen` active devices among `count` depart from the `expected` number.
double relative_entropy(double seen, double expected, double count);

/// Whether much more of the signal is left than the noise explains.
bool leaves_too_much(const Outcome& outcome);

/// Whether the slot contradicts the prior's noise, activity or gains.
bool contradicts(const Posterior& posterior, const Prior& prior, const ReceiverOptions& options);

}  // namespace grantfree::receiver
