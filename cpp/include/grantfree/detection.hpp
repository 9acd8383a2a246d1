#pragma once

#include "grantfree/types.hpp"

namespace grantfree {

enum class Algorithm {
  automatic,      ///< Chooses among the others, and refits a contradicted noise or activity.
  amp,            ///< Approximate message passing.
  ep,             ///< Expectation propagation with the exact covariance over pilot symbols.
  covariance_ml,  ///< Maximum-likelihood powers, then linear MMSE channel estimates.
};

/// How a slot ended, from best to worst. All values of a result are finite in every case.
enum class Status {
  converged,
  ambiguous,        ///< Settled, but on one of many solutions that fit.
  inconsistent,     ///< Settled, but what is left of the signal is far above the noise.
  iteration_limit,  ///< The result is the estimate so far.
  time_limit,       ///< The result is the estimate so far.
  diverged,         ///< The result is the prior: ratios and channels of zero.
};

GRANTFREE_API const char* name(Algorithm algorithm);
GRANTFREE_API const char* name(Status status);

/// What the receiver did in a slot, and what the slot says about the model.
struct Report {
  Status status = Status::converged;
  bool converged = true;                 ///< status == Status::converged
  Algorithm algorithm = Algorithm::amp;  ///< The one that produced this result; never `automatic`.
  int attempts = 0;                      ///< Runs made; more than one after a retry or to learn.
  int iterations = 0;                    ///< Over all attempts.
  bool mismatch = false;                 ///< The slot contradicts the model.
  double noise_variance = 0;             ///< Estimated from the slot, in the model's unit.
};

/// The result of a slot. Arrays over devices are in the model's order.
template <class Real>
struct BasicDetection : Report {
  Vector<bool> active;
  Vector<double> llr;                         ///< Natural log, without the prior odds.
  Vector<double> probability;                 ///< Of being active, given the slot.
  Matrix<std::complex<Real>> channels;        ///< devices x antennas: E[h | active], or zero.
  Matrix<std::complex<Real>> posterior_mean;  ///< devices x antennas: E[s | Y].
  Vector<double> activity;                    ///< Per group, estimated from the slot.
  /// The mean square error per antenna of each row of `channels`, if that device is active, in the
  /// unit of the gains. For a device that was not detected, it is the whole power of the channel.
  Vector<double> error_variance;
};
using Detection = BasicDetection<float>;
using DoubleDetection = BasicDetection<double>;

/// The same arrays in the caller's memory. Matrices are row-major, without gaps.
template <class Real>
struct DetectionBuffers {
  bool* active;
  double* llr;
  double* probability;
  std::complex<Real>* channels;
  std::complex<Real>* posterior_mean;
  double* activity;
  double* error_variance = nullptr;  ///< May be left out.
};

}  // namespace grantfree
