#pragma once

#include "receiver/ep.hpp"

namespace grantfree::receiver {

/// Tells whether a solution is only one of many that fit. With a handful of pilot symbols, many
/// devices have nearly the same pilot, and every iterative algorithm settles on some of them with
/// full confidence. Covariance ML does the same whenever the slot cannot identify the powers.
class Ambiguity {
 public:
  /// Up to this pilot length, every algorithm is checked.
  static constexpr Index short_pilots = 12;

  Ambiguity(const Context& context, const Layers& layers);

  bool found(const Slot& slot, const Eigen::VectorXd& probability, const ConstMatrixRef& channels);

 private:
  using Probabilities = Eigen::Map<const Eigen::ArrayXd>;

  /// Whether the slot is likelier under the solution than under the prior by far less than the
  /// information that the solution claims.
  bool overfitted(const Slot& slot, const Probabilities& probability);
  /// Takes detected devices out in turn, to see who else could fill their place. Returns the share
  /// of their estimated energy that more likely belongs to others.
  double contested_share(const Slot& slot, const Probabilities& probability,
                         const ConstMatrixRef& channels);

  const Prior& prior_;
  Index length_;
  std::unique_ptr<Ep> probe_;
  Eigen::VectorXd power_;
};

}  // namespace grantfree::receiver
