#pragma once

#include "receiver/algorithms/inference.hpp"
#include "receiver/channels/layers.hpp"

namespace grantfree::receiver {

class Shortlist;

/// The receiver for Fourier pilots, whose devices are too many to visit one by one. A device's
/// ratio needs only the energy of its matched filter, and one transform gives that for all. Such a
/// survey puts the plausible devices on a shortlist, which is solved as a dense problem with the
/// others as noise. The next survey looks at what that leaves, until it finds nobody new.
class Search final : public Inference {
 public:
  /// `layers` must outlive it.
  Search(const Context& context, const Prior& prior, const Layers& layers);
  ~Search() override;

  void run(const Task& task, Posterior& result) override;
  /// Then writes the channels of devices off the shortlist that are `active` or at all probable.
  void complete_channels(const Prior& prior, const bool* active, Posterior& result);

 private:
  /// Writes the ratios of all devices, and their moments given activity.
  void survey(const Task& task, Posterior& result);
  template <class Real>
  void survey_exactly(const Task& task, Posterior& result);
  /// Adds one layer, whose rows of `score_` are set, as are the devices' `precision_`.
  void add_layer(const Prior& prior, Index layer, Posterior& result);
  /// Writes the next shortlist to `listed_`. Returns whether it has anyone new who matters.
  bool nominate(const Task& task, Posterior& result);
  /// The power per symbol and layer of the devices off it, if each has `power_`.
  Eigen::VectorXd background(const Prior& prior);

  const Context& context_;
  const Layers& layers_;
  const bool exact_;  ///< Whether a survey gives each device its own noise.
  TrigonometricSum sum_;
  Panel<float> score_;  ///< The conjugate of K^-1 Y, layer by layer.
  Panel<float> square_;
  Eigen::VectorXd mean_precision_;      ///< Per layer.
  Eigen::VectorXf energy_, precision_;  ///< Per device, in one layer.
  Eigen::VectorXf strength_, power_;    ///< Per device: its whitened |E[h]|^2, and E[|h|^2].
  std::vector<Id> listed_;
  std::unique_ptr<Shortlist> shortlist_;
};

}  // namespace grantfree::receiver
