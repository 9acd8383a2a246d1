#pragma once

#include "receiver/algorithms/sampler.hpp"
#include "receiver/decisions/rivals.hpp"
#include "receiver/decisions/twins.hpp"
#include "receiver/gaussian/linear_mmse.hpp"
#include "receiver/selection/plan.hpp"

namespace grantfree::receiver {

/// The last look at the chosen result, for what no algorithm sees from within: rivals and twins,
/// the correlation between layers, and a solution that is only one of many that fit.
class Review {
 public:
  /// `layers` must outlive it. Unless the problem `affords_exact`, only twins are looked at.
  Review(const Context& context, const Prior& prior, const Layers& layers, const Plan& plan);

  /// Takes another prior of the same modes.
  void update(const Prior& prior) { twins_ = Twins(context_.pilots, prior); }
  /// Only a `thorough` review changes the probabilities of rivals, and samples. The default
  /// algorithm and a false-alarm rate call for that.
  void apply(const Slot& slot, const Prior& prior, const Budget& budget, bool thorough,
             Posterior& result);

 private:
  /// The devices among which rivals may be found.
  DeviceList suspects(const Posterior& posterior, bool thorough) const;

  // Three signs that a solution is ambiguous.
  bool too_contested(const Rivals::Contested& contested, const Posterior& posterior) const;
  /// Whether a group fills all pilot symbols, so that any support fits and a sample tells about one
  /// nat, and yet its probabilities claim more than that.
  bool saturated(const Prior& prior, const Posterior& posterior) const;
  /// For very short pilots and covariance ML: whether the slot cannot bear out the solution.
  bool unsupported(const Slot& slot, const Prior& prior, const Posterior& posterior);

  /// Gives the detected devices the linear MMSE channels for the posterior's powers.
  void refine_channels(const Slot& slot, const Prior& prior, Posterior& result);

  const Context& context_;
  bool own_covariances_;  ///< These tell devices apart, even where few symbols are free.
  bool layered_;          ///< Whether the layers ignore some correlation.
  Twins twins_;
  std::unique_ptr<Rivals> rivals_;
  std::unique_ptr<Sampler> sampler_;
  std::unique_ptr<LinearMmse> linear_mmse_;  ///< Only then, or for a grid of points.
  std::vector<Id> everyone_, sharing_;       ///< The second has those who share a pilot.
  Eigen::VectorXd power_;
};

}  // namespace grantfree::receiver
