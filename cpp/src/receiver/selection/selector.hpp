#pragma once

#include <memory>

#include "receiver/algorithms/covariance_ml.hpp"
#include "receiver/decisions/ambiguity.hpp"
#include "receiver/gaussian/linear_mmse.hpp"
#include "receiver/selection/plan.hpp"

namespace grantfree::receiver {

/// What a slot has used so far, and what it may still use.
struct Effort {
  bool spent() const { return budget.limit_after(iterations).has_value(); }

  Budget budget;
  int attempts = 0, iterations = 0;
};

/// Carries out the plan: runs its attempts, and keeps the best result.
class Selector {
 public:
  Selector(const Context& context, const Prior& prior);
  Selector(const Selector&) = delete;

  /// Whether it can work with another prior.
  bool suits(const Prior& old, const Prior& prior) const;

  void first_attempt(const Slot& slot, const Prior& prior, Effort& effort, Posterior& result);
  /// The same, but with EP in place of covariance ML, which fits the noise as well as the devices
  /// and so misjudges both.
  void attempt_to_learn(const Slot& slot, const Prior& prior, Effort& effort, Posterior& result);
  /// Improves on the first attempt if that is called for.
  void conclude(const Slot& slot, const Prior& prior, Effort& effort, Posterior& result);

 private:
  Plan plan_for(const Prior& prior) const;
  template <class Real>
  void set_up_exact(const Prior& prior);
  void run(const Attempt& attempt, const Slot& slot, const Prior& prior, Effort& effort,
           Posterior& result);
  void recover(const Slot& slot, const Prior& prior, Effort& effort, Posterior& result);
  /// log p(Y | a) + log p(a) for the most probable support a.
  double evidence(const Slot& slot, const Prior& prior, const Posterior& posterior);
  void refine_channels(const Slot& slot, const Prior& prior, Posterior& result);

  const Context& context_;
  Layers layers_;
  Plan plan_;
  bool single_;  ///< The precision of the Gaussian model.
  std::unique_ptr<GaussianModel> gaussian_;
  std::unique_ptr<Inference> amp_, ep_;
  std::unique_ptr<CovarianceMl> covariance_ml_;
  std::optional<LinearMmse> linear_mmse_;
  std::optional<Ambiguity> ambiguity_;
  std::optional<Posterior> rival_;
  Eigen::VectorXd power_;
};

}  // namespace grantfree::receiver
