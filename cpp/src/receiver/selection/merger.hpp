#pragma once

#include "receiver/gaussian/gaussian_model.hpp"
#include "receiver/gaussian/joint_likelihood.hpp"

namespace grantfree::receiver {

/// Combines the results of two runs by their evidence, an estimate of log p(Y) from each: the
/// likelihood of its powers less the information that its probabilities claim. One that is far
/// ahead wins, and otherwise they are mixed, so that they are sure only where they agree.
class Merger {
 public:
  /// `model` must outlive it.
  Merger(const Context& context, const Prior& prior, const Layers& layers, GaussianModel& model);

  /// Leaves the combination in `result`, and scratch in `other`.
  void merge(const Slot& slot, const Prior& prior, Posterior& result, Posterior& other);

 private:
  /// The evidence of `other` less that of `result`.
  double lead(const Slot& slot, const Prior& prior, const Posterior& result,
              const Posterior& other);

  const Context& context_;
  GaussianModel& model_;
  std::optional<JointLikelihood> joint_;  ///< Only if the layers ignore some correlation.
};

}  // namespace grantfree::receiver
