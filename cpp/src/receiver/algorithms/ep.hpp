#pragma once

#include "receiver/algorithms/inference.hpp"
#include "receiver/algorithms/screen.hpp"
#include "receiver/gaussian/gaussian_model.hpp"

namespace grantfree::receiver {

/// Expectation propagation. Each device is denoised from its cavity, and its site is then moved so
/// that site times cavity has the denoiser's mean and variance.
template <class Real>
class Ep final : public Inference {
 public:
  /// Works in `model`, which must outlive it.
  Ep(const Context& context, const Prior& prior, LayeredModel<Real>& model);

  void run(const Task& task, Posterior& result) override;

 private:
  /// With `blurred`, a sender may lie between the points of its grid.
  void iterate(const Task& task, bool blurred, Posterior& result);
  /// Whether the slot bears that out, after such a run.
  bool off_grid(const Task& task, const Posterior& result);
  void select(double step, bool ending);
  /// For the selected devices, after a sweep of this `step`, if there was one.
  Index count_blocks(const Task& task, std::optional<double> step) const;
  /// Updates the sites in interleaved blocks, each of which sees the changes of those before. This
  /// is nearly as stable as one device at a time, and runs on matrix products. Returns the size of
  /// the change relative to the noise, or nothing if the time ran out first.
  std::optional<double> sweep(const Task& task, Index blocks, Eigen::VectorXd& llr);
  /// Moves one site. Returns the whitened squared distance that there was between the posterior and
  /// its target; the site stays as it is if that is below `least_distance`.
  template <int Width>
  double match_moments(const ChannelPrior& prior, const Link& link, double least_distance);

  const Context& context_;
  LayeredModel<Real>& model_;
  Screen screen_;
  std::vector<Id> selected_, block_;
  Eigen::VectorXd distances_;   ///< Per layer, in a sweep.
  Eigen::VectorXd visibility_;  ///< Per group.
  Eigen::VectorXd sharp_,
      sharp_power_;       ///< For a grid of points: its ratios and powers without blur.
  Eigen::VectorXd keep_;  ///< Per device: its damping.
  /// Whether dormant devices are a crowd with unrelated pilots. They then count as white noise.
  bool crowd_;
  bool others_;  ///< Whether there are several senders, to whom the excess of one is noise.
};

}  // namespace grantfree::receiver
