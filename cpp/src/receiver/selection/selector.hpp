#pragma once

#include <memory>

#include "receiver/algorithms/covariance_ml.hpp"
#include "receiver/selection/merger.hpp"
#include "receiver/selection/plan.hpp"
#include "receiver/selection/search.hpp"
#include "receiver/selection/trust.hpp"

namespace grantfree::receiver {

/// What a slot has used so far, and what it may still use.
struct Effort {
  bool spent() const { return budget.limit_after(iterations, 0).has_value(); }
  /// A result that was due more work is only the estimate so far.
  void mark(Outcome& outcome) const {
    outcome.status =
        std::max(outcome.status, budget.limit_after(iterations, 0).value_or(Status::converged));
  }

  Budget budget;
  int attempts = 0, iterations = 0;
};

/// Carries out the plan: runs its attempts until a result can be trusted, and merges them.
class Selector {
 public:
  /// `layers` must outlive it.
  Selector(const Context& context, const Prior& prior, const Layers& layers);
  Selector(const Selector&) = delete;

  /// Takes another prior of the same modes, or returns false if that needs a new selector.
  bool update(const Prior& prior);

  /// Makes the first attempt. See Task for `watchful`.
  void begin(const Slot& slot, const Prior& prior, Effort& effort, Posterior& result,
             bool watchful = false);
  /// Goes on from there with as many more as the result calls for.
  void improve(const Slot& slot, const Prior& prior, Effort& effort, Posterior& result);
  /// One run that shows the noise and the activity: the first attempt, or EP if that misjudges
  /// them.
  void probe(const Slot& slot, const Prior& prior, Effort& effort, Posterior& result);
  /// Covariance ML does, as it fits the noise as well as the devices.
  bool misjudges_levels() const;
  /// Writes the result's tested ratios. Only those of EP, or of AMP when all devices see much the
  /// same noise, follow their law under silence, so EP may have to go on from the result. Returns
  /// what it then found, or else null.
  Posterior* calibrate(const Slot& slot, const Prior& prior, const Budget& budget,
                       Posterior& result);

  /// Null unless the pilots are Fourier pilots.
  Search* search() const { return search_.get(); }
  const Plan& plan() const { return plan_; }
  /// See CovarianceMl::fitted.
  const Prior* fitted() const { return covariance_ml_ ? covariance_ml_->fitted() : nullptr; }

 private:
  template <class Real>
  void set_up_exact(const Prior& prior, const Layers& layers);
  bool fits_single(const Prior& prior) const;
  /// Lets the task start from a run of AMP, if that converges.
  void nominate(Task& task, Effort& effort);
  void run(const Attempt& attempt, Task task, Effort& effort, Posterior& result);
  /// In AMP, senders on a grid can share one signal for ever. If they are few, EP within their own
  /// span settles that at little cost. Returns whether it did.
  bool second_look(const Slot& slot, const Prior& prior, Effort& effort, Posterior& result);
  /// Whether the result of the first attempt is as good as more of them would make it.
  bool suffices(const Posterior& first) const;
  /// The work that they may take in all.
  double allowance(const Prior& prior, const Posterior& first) const;

  const Context& context_;
  Plan plan_;
  bool single_;  ///< The precision of the Gaussian model.
  Trust trust_;
  std::unique_ptr<GaussianModel> gaussian_;
  std::unique_ptr<Inference> amp_, ep_;
  std::unique_ptr<CovarianceMl> covariance_ml_;
  std::unique_ptr<Search> search_;
  std::unique_ptr<Merger> merger_;
  std::unique_ptr<Posterior> spare_;
  Eigen::VectorXd everyone_;  ///< A plausibility of 1 for each device.
};

}  // namespace grantfree::receiver
