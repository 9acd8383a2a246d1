#pragma once

#include <chrono>

#include "grantfree/receiver_options.hpp"
#include "kernels/algebra.hpp"
#include "receiver/prior.hpp"

namespace grantfree::receiver {

using kernels::Algebra;
using kernels::Form;
using kernels::MatchedFilter;

/// What estimators work with. Its owner outlives them, and may change the prior between runs.
struct Context {
  Pilots pilots;
  Prior prior;
  const ReceiverOptions& options;
  const kernels::Variant& variant;
  kernels::Team& team;
  /// False if the noise includes other groups' signals, of which only the mean power is known.
  bool noise_is_stated = true;
};

/// One received block.
struct Slot {
  using Clock = std::chrono::steady_clock;

  Slot(Index antennas, Index pilot_length) : received(antennas, pilot_length) {}

  Panel<double> received;  ///< Y transposed, in units of the stated noise.
  double energy = 0;
  Clock::time_point deadline = Clock::time_point::max();

  bool late() const { return deadline != Clock::time_point::max() && Clock::now() >= deadline; }
  /// `noise`, or more where rounding to `epsilon` of the received power would swamp it.
  double resolvable(double noise, double epsilon) const {
    return std::max(noise, epsilon * energy / (received.height() * received.width()));
  }
};

/// How a run ended. With K the covariance of Y given the beliefs, the residual Y - F X is the noise
/// variance times K^-1 Y, so it should have the energy noise^2 tr K^-1.
struct Outcome {
  Status status = Status::converged;
  int iterations = 0;
  double noise = 1;            ///< The noise variance that the run assumed.
  double score_energy = 0;     ///< |K^-1 Y|^2
  double precision_trace = 1;  ///< tr K^-1

  double residual_ratio() const { return score_energy / precision_trace; }
  /// The dimensions that the active devices leave to the noise.
  double freedom() const { return noise * precision_trace; }
};

/// An algorithm that turns a slot into each device's log-likelihood ratio and E[h | active].
class Estimator {
 public:
  virtual ~Estimator() = default;

  virtual Outcome run(const Slot& slot, int max_iterations) = 0;
  /// devices x antennas, with contiguous rows, in the units of the prior.
  virtual ConstMatrixRef channels() const = 0;
  const Eigen::VectorXd& llr() const { return llr_; }
  /// Writes the SNRs behind the device's llr: one if the model is isotropic, else one per antenna.
  virtual void mode_snr(Index device, double* snr) = 0;

 protected:
  explicit Estimator(const Context& context)
      : context_(context), llr_(Eigen::VectorXd::Zero(context.prior.devices())) {}

  const Context& context_;
  Eigen::VectorXd llr_;
};

/// With fewer antennas than this, runs near a threshold are chaotic, and AMP is steadier than EP.
inline constexpr Index many_antennas = 8;

/// Devices are handled this many at a time, while their pilots are in the cache.
inline constexpr Index tile_size = 48;

/// Calls action(tile) on consecutive tiles of `devices`.
template <class Action>
void for_each_tile(std::span<const Id> devices, Action action) {
  for (size_t first = 0; first < devices.size(); first += tile_size) {
    action(devices.subspan(first, std::min<size_t>(tile_size, devices.size() - first)));
  }
}

}  // namespace grantfree::receiver
