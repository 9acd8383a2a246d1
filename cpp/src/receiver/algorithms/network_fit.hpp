#pragma once

#include "receiver/algorithms/inference.hpp"
#include "receiver/gaussian/sites.hpp"

namespace grantfree::receiver {

/// The coordinate descent of covariance ML in a network. A device has one level, from 0 to 1, that
/// scales its gains at all access points.
class NetworkFit {
 public:
  /// `layers` must outlive it.
  NetworkFit(const Context& context, const Prior& prior, const Layers& layers);

  /// Forms each point's K^-1 and K^-1 Y afresh.
  void invert(const Slot& slot, const Prior& prior, const Eigen::VectorXd& power);
  /// Moves the device's power to its best value. Returns the squared relative change of the K,
  /// summed over the antennas.
  double descend(const ChannelPrior& prior, Id device, double& power);

 private:
  /// What a link shows without the device: its SNR at level 1, and the energy per antenna along its
  /// pilot, over the noise's.
  struct Sight {
    double antennas, precision, snr, energy;
  };
  struct Point {
    Panel<double> inverse, score;  ///< K^-1, and K^-1 Y with a row for each antenna.
  };

  /// The log-likelihood at a level, relative to silence.
  double likelihood(double level) const;
  double best_level(double level) const;

  const Pilots& pilots_;
  const Network& network_;
  Algebra<double> algebra_;
  Sites<double> sites_;
  std::vector<Point> points_;
  std::vector<Sight> sights_;
  Panel<double> pilot_, filters_, outputs_;  ///< f; and for each link f^H K^-1 and f^H K^-1 Y.
};

}  // namespace grantfree::receiver
