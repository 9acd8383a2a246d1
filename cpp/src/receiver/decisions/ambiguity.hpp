#pragma once

#include "receiver/gaussian/gaussian_model.hpp"

namespace grantfree::receiver {

/// Tells whether a solution is only one of many that fit. With a handful of pilot symbols, many
/// devices have nearly the same pilot, and every iterative algorithm settles on some of them with
/// full confidence. Covariance ML does the same whenever the slot cannot identify the powers.
class Ambiguity {
 public:
  Ambiguity(const Context& context, const Prior& prior, const Layers& layers);

  bool found(const Slot& slot, const Prior& prior, const Posterior& posterior);

 private:
  /// Whether the slot is likelier under the solution than under the prior by far less than the
  /// information that the solution claims.
  bool overfitted(const Slot& slot, const Prior& prior, const Posterior& posterior);
  /// Takes detected devices out in turn, to see who else could fill their place. Returns the share
  /// of their estimated energy that more likely belongs to others.
  double contested_share(const Slot& slot, const Prior& prior, const Posterior& posterior);

  Index length_;
  LayeredModel<double> model_;
  Posterior without_;
  Eigen::VectorXd power_;
};

}  // namespace grantfree::receiver
