#pragma once

#include <random>

#include "receiver/algorithms/inference.hpp"
#include "receiver/gaussian/support_likelihood.hpp"

namespace grantfree::receiver {

/// Gibbs sampling of who is active, under the exact posterior of an isotropic model.
///
/// With short pilots and many antennas, a device's error is not noise to the others: it is the same
/// at every antenna, and falls on the few whose pilots resemble its own. Message passing then takes
/// one of many supports that fit, and is sure of it. The sampler visits them in due proportion.
class Sampler {
 public:
  static bool suits(const Context& context, const Prior& prior);
  Sampler(const Context& context, const Prior& prior);

  /// Goes on from `result`, and replaces its ratios and channels unless it has no doubts. Returns
  /// false, and changes nothing, if the time ran out.
  bool run(const Task& task, Posterior& result);

 private:
  /// Draws each device in turn, given all the others. The sums take `share` of its probabilities.
  void draw_each(const ActivityPrior& prior, double coldness, double share);
  /// Draws who holds the place of each active device, which no single switch could change.
  void draw_places(const ActivityPrior& prior, double coldness, double share);
  void write(const Task& task, Posterior& result);

  const Context& context_;
  SupportLikelihood support_;
  std::minstd_rand random_;
  std::vector<Id> holders_;
  std::vector<std::pair<Id, double>> heirs_;  ///< Who could take a place, with their weights.
  /// Per device, sums over the draws: of its conditional probabilities, and while it was active.
  Eigen::ArrayXd active_, silent_, samples_, power_;
  Panel<double> estimators_;
  Eigen::VectorXcd channel_;
};

}  // namespace grantfree::receiver
