#pragma once

#include "receiver/estimator.hpp"
#include "receiver/layers.hpp"

namespace grantfree::receiver {

/// Expectation propagation, and the single steps of it that other algorithms need. Each device has
/// a Gaussian site; the linear model without that site gives its cavity, from which it is denoised.
class Ep : public Estimator {
 public:
  /// The damping of later runs, unless the options fix it.
  static constexpr double usual_damping = 0.25;
  double damping = usual_damping;

  /// The ratios and channels if every other device n were Gaussian with the power `power[n]`.
  virtual Outcome evaluate(const Slot& slot, const Eigen::VectorXd& power) = 0;
  /// log p(Y) under the same assumption, up to a constant. Leaves the ratios and channels alone.
  virtual double log_likelihood(const Slot& slot, const Eigen::VectorXd& power) = 0;
  /// Replaces the device's channel by `scale` times `row`.
  virtual void set_channel(Index device, const Complex* row, double scale) = 0;

 protected:
  using Estimator::Estimator;
};

/// `layers` must outlive the result.
std::unique_ptr<Ep> make_ep(const Context& context, const Layers& layers, bool single);

}  // namespace grantfree::receiver
