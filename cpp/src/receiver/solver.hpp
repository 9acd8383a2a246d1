#pragma once

#include <memory>

#include "receiver/ambiguity.hpp"
#include "receiver/ep.hpp"
#include "receiver/linear_mmse.hpp"
#include "receiver/power_fit.hpp"

namespace grantfree::receiver {

/// Runs the algorithm that the options ask for; for `automatic`, chooses, checks and retries.
class Solver {
 public:
  /// Covariance ML without known gains writes its own into context.prior.
  Solver(Context& context, const Layers& layers);

  /// Runs the algorithm that suits the prior. These count attempts and iterations in `report`.
  Outcome first_attempt(const Slot& slot, Report& report);
  /// The same, but with EP in place of covariance ML, which fits the noise as well as the devices
  /// and so misjudges both.
  Outcome attempt_to_learn(const Slot& slot, Report& report);
  /// Improves on the first attempt if that is called for, and sets the report's status.
  Outcome conclude(const Slot& slot, const Outcome& first, Report& report);

  /// Of the last solution.
  const Eigen::VectorXd& llr() const { return llr_; }
  const Eigen::VectorXd& probability() const { return probability_; }
  /// Null after a divergence.
  Estimator* estimator() const { return chosen_; }

  bool out_of_budget(const Slot& slot, const Report& report) const;
  /// Whether this one suits the prior's present gains.
  bool precise_enough() const;

 private:
  Outcome recover(const Slot& slot, const Outcome& first, Report& report);
  Outcome run_amp(const Slot& slot, Report& report);
  Outcome run_ep(const Slot& slot, Report& report, double damping);
  Outcome run_covariance_ml(const Slot& slot, Report& report);

  int limit(const Report& report, int usual) const;
  /// Makes the estimator's result the solution.
  Outcome adopt(Estimator& estimator, Outcome outcome);
  void refine_channels(const Slot& slot);
  /// log p(Y | a) + log p(a) for the solution's most probable support a.
  double evidence(const Slot& slot);
  /// Active devices above the noise per pilot symbol.
  double load() const;
  /// The variance of the devices' own noise levels around the mean, 1 / (free pilot symbols), over
  /// that of their statistics, 1 / antennas. It is what AMP ignores.
  double noise_spread(const Outcome& outcome) const;
  /// Whether a run of EP costs only a few of AMP.
  bool is_small() const;
  /// The expected number of wrong decisions, roughly.
  double doubt() const;
  /// Sets `power_` to the gains times the solution's probabilities.
  void weigh_gains();

  Context& context_;
  const Layers& layers_;
  Algebra<double> algebra_;
  bool automatic_, ep_is_cheap_, ep_is_better_, ep_is_reliable_, ep_is_single_;
  std::unique_ptr<Estimator> amp_;
  std::unique_ptr<Ep> ep_;
  std::unique_ptr<PowerFit> power_fit_;
  std::unique_ptr<LinearMmse> linear_mmse_;
  std::unique_ptr<Ambiguity> ambiguity_;
  Estimator* chosen_ = nullptr;
  Eigen::VectorXd llr_, probability_, power_;
};

}  // namespace grantfree::receiver
