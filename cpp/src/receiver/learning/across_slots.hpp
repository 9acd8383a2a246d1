#pragma once

#include "grantfree/model.hpp"
#include "grantfree/receiver_options.hpp"

namespace grantfree::receiver {

/// Learns gains and group covariances over many slots, by stepwise expectation maximisation:
/// running means of the posterior second moments of active devices, which forget the early, worse
/// slots. The estimation error in those moments is taken to come from white noise.
class Learner {
 public:
  Learner(const Model& model, const Learning& wanted);

  /// `channel` is E[h | active], and `noise` its effective noise, in the model's units.
  void observe(const Model& model, Index group, Index device, double probability,
               const Vector<Complex>& channel, double noise);

  /// The same in a network, with the effective noise at each access point. Links that have no
  /// estimate keep their gains.
  void observe(const Model& model, Index group, Index device, double probability,
               const Vector<Complex>& channel, const Eigen::VectorXd& noise);

  /// Counts the slot, and says whether the model is due to be replaced. That takes a set-up, so it
  /// happens in each of the first slots, then ever more rarely, down to every 32nd.
  bool end_slot();
  Model estimate(const Model& model);

  const Vector<double>& state() const { return state_; }
  void restore(const Vector<double>& state);

 private:
  /// A group's sums since the model was last replaced, and the weight of all before.
  struct Sums {
    double &weight, &earlier_weight;
    Eigen::Map<Vector<double>> error;   ///< In each mode, as a share of its prior variance.
    Eigen::Map<Matrix<Complex>> outer;  ///< Of h h^H / gain.
  };

  // The parts of `state_`.
  double& slots() { return state_[0]; }
  double& gain(Index device, Index point = 0) { return state_[1 + (points_ + 1) * device + point]; }
  double& visits(Index device) { return gain(device, points_); }
  Sums sums(Index group);
  Index group_size() const {
    return wanted_.covariance ? 2 + antennas_ + 2 * antennas_ * antennas_ : 0;
  }

  /// The share of a gain that a sighting replaces, once `visits` counts it.
  double step(Index device, double probability, Index antennas);
  void estimate_gains(Group& group, Index first_device);
  Matrix<Complex> estimate_covariance(const Model& model, Index group);

  Learning wanted_;
  Index devices_, antennas_, points_;
  Vector<double> state_;
};

}  // namespace grantfree::receiver
