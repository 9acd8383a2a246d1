#pragma once

#include "receiver/posterior.hpp"

namespace grantfree::receiver {

/// The relative variance of the devices' own noise levels, times the modes that each is judged on.
double noise_scatter(double modes, double free_share, Index pilot_length);

/// Judges what a result of AMP misses by giving all devices the same noise. With the share f of the
/// T pilot symbols free, their own noise levels have the relative variance (1 - f) / (f T).
class Trust {
 public:
  /// `layer_loss` is Layers::loss.
  Trust(const Context& context, const Prior& prior, double layer_loss);

  /// Widens the ratios by that variance, for `plausibility` and `doubt`.
  void assess(const Prior& prior, const Posterior& posterior);
  /// A cautious probability for each device, padded.
  const Eigen::VectorXd& plausibility() const { return plausibility_; }
  /// The expected number of wrong decisions by those.
  double doubt() const { return doubt_; }

  /// Whether a device that shares its pilot may be active. AMP gives its signal to all that share.
  bool doubts_twins() const;
  /// Whether EP should save enough wrong decisions to be worth `cost` times the assessed run.
  bool expects_gain(const Posterior& posterior, double cost) const;
  /// Whether the result's ratios can be tested at this false-alarm rate.
  bool meets(double false_alarm, const Prior& prior, const Posterior& posterior) const;

 private:
  /// The variance of the noise levels over that of a device's statistic, which is 1 / its modes.
  double scatter(const Prior& prior, const Posterior& posterior, Index group) const;

  const Context& context_;
  double layer_loss_;
  std::vector<Likeness::Twin> twins_;
  Eigen::VectorXd plausibility_;
  double widest_scatter_ = 0, doubt_ = 0;
};

}  // namespace grantfree::receiver
