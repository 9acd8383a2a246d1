#pragma once

#include <vector>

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

/// The channels of a few devices. A slot's are appended to those that are there.
template <class Real>
struct ChannelList {
  /// Whether to list, beside the detected devices, all whose posterior mean is not zero.
  bool plausible = false;
  std::vector<Index> devices;
  /// For each of them E[s | active], columns x antennas in row-major order.
  std::vector<std::complex<Real>> values;
};

/// The result of a slot. Arrays over devices are in the model's order. With choices or paths, the
/// matrices have a row for each column of each device.
template <class Real>
struct BasicDetection : Report {
  Vector<bool> active;
  Vector<double> llr;                         ///< Natural log, without the prior odds.
  Vector<double> probability;                 ///< Of being active, given the slot.
  Matrix<std::complex<Real>> channels;        ///< devices x antennas: E[h | active], or zero.
  Matrix<std::complex<Real>> posterior_mean;  ///< devices x antennas: E[s | Y].
  Vector<double> activity;                    ///< Per group, estimated from the slot.
  /// The mean square error per antenna of each device's `channels`, if that device is active, in
  /// the unit of the gains. For a device that was not detected, it is the whole power of the
  /// channel.
  Vector<double> error_variance;
  Vector<Index> choice;               ///< The most probable.
  Vector<double> choice_probability;  ///< Of that choice, if the device is active.

  /// Set this to false to leave `channels` and `posterior_mean` empty, and use the two below.
  bool dense = true;
  /// The detected devices, in rising order.
  const std::vector<Index>& devices() const { return detected_.devices; }
  /// Their rows of `channels`.
  Eigen::Map<const Matrix<std::complex<Real>>> active_channels() const {
    return {detected_.values.data(), Index(detected_.values.size()) / antennas_, antennas_};
  }

 private:
  friend class Receiver;
  ChannelList<Real> detected_;
  Index antennas_ = 1;
};
using Detection = BasicDetection<float>;
using DoubleDetection = BasicDetection<double>;

/// The same arrays in the caller's memory. Matrices are row-major, without gaps.
template <class Real>
struct DetectionBuffers {
  bool* active;
  double* llr;
  double* probability;
  std::complex<Real>* channels;        ///< May be null.
  std::complex<Real>* posterior_mean;  ///< May be null.
  double* activity;
  // The rest may be left out; the two of the choice only together.
  double* error_variance = nullptr;
  Index* choice = nullptr;
  double* choice_probability = nullptr;
  ChannelList<Real>* list = nullptr;
};

}  // namespace grantfree
