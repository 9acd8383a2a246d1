#pragma once

#include "receiver/estimator.hpp"

// What the result of a run says about the run and about the model. A departure counts when it is
// both large and far beyond chance.

namespace grantfree::receiver {

/// The nats by which `seen` active devices among `count` depart from the `expected` number.
double relative_entropy(double seen, double expected, double count);

/// Whether much more of the signal is left than the noise explains.
bool leaves_too_much(const Outcome& outcome);

bool contradicts_noise(const Outcome& outcome, const Prior& prior);
bool contradicts_activity(const Prior& prior, const Eigen::VectorXd& probability);
bool contradicts_gains(const Outcome& outcome, const Context& context,
                       const Eigen::VectorXd& probability, const ConstMatrixRef& channels);

/// The mean noise variance that an estimate sees, interference included.
inline double effective_noise(const Outcome& outcome, const Context& context) {
  return context.prior.antennas * context.pilots.length() / outcome.precision_trace;
}

}  // namespace grantfree::receiver
