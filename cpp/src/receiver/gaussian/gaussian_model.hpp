#pragma once

#include "receiver/gaussian/sites.hpp"

namespace grantfree::receiver {

/// What follows if each device n is Gaussian with the power `power[n]`, so that Y has the
/// covariance K = noise I + F diag(power) F^H in each layer.
class GaussianModel {
 public:
  virtual ~GaussianModel() = default;

  /// An exact pass: each device's ratio and channel, given that the others are so. With a `start`,
  /// it visits only `devices`, and the others keep its results.
  virtual void evaluate(const Slot& slot, const Prior& prior, const Eigen::VectorXd& power,
                        Posterior& result, const Posterior* start = nullptr,
                        DeviceList devices = {}) = 0;
  /// log p(Y), up to a constant.
  virtual double log_likelihood(const Slot& slot, const Prior& prior,
                                const Eigen::VectorXd& power) = 0;
};

/// That model in one precision, with the steps of a pass open to EP, which goes on to move the
/// sites. Nothing in it lasts from one use to the next.
template <class Real>
class LayeredModel final : public GaussianModel {
 public:
  /// `layers` must outlive it.
  LayeredModel(const Context& context, const Prior& prior, const Layers& layers);

  void evaluate(const Slot& slot, const Prior& prior, const Eigen::VectorXd& power,
                Posterior& result, const Posterior* start, DeviceList devices) override;
  double log_likelihood(const Slot& slot, const Prior& prior,
                        const Eigen::VectorXd& power) override;

  /// See Sites::start.
  void start(const Slot& slot, const Prior& prior, const Eigen::VectorXd& power, double faint = 0);
  /// Finds the devices' cavities, and from them their ratios and their posteriors given activity.
  void visit(const Prior& prior, DeviceList devices, Eigen::VectorXd& llr);
  /// Writes each group's whitened power of a channel of unit gain, for a typical pilot.
  void visibility(Eigen::VectorXd& groups);
  /// Writes the noise, and what is left of the slot.
  void measure(Outcome& outcome);
  /// Completes a result that has its ratios, status and iterations. Devices that had no visit take
  /// their channels from `start`, if there is one.
  void finish(const Prior& prior, const Posterior* start, Posterior& result);

  const Layers& layers;
  Sites<Real> sites;
  LayeredGaussians<Real> cavities;  ///< The precision is zero where a device is not heard.
  LayerDenoiser<Real> denoiser;

 private:
  const Context& context_;
  std::vector<Id> everyone_;
};

}  // namespace grantfree::receiver
