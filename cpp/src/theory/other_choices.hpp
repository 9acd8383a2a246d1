#pragma once

#include "numerics/gumbel.hpp"

namespace grantfree {

/// What it changes that a device's choices exclude each other, against columns that are each active
/// by themselves with the prior odds a = activity / ((1 - activity) choices).
///
/// A posterior probability is a softmax, which is the chance of being the largest once each term
/// has had a Gumbel variable added. That makes the choices independent: the true one at z beats
/// silence with probability exp(-exp(-z) / a), and each other choice with 1 - q(z). So all that
/// changes is one integral over z, whatever the number of choices.
class OtherChoices {
 public:
  /// `snr` and `multiplicity` run over the modes of all paths of one choice.
  OtherChoices(const Eigen::ArrayXd& snr, const Eigen::ArrayXd& multiplicity, double activity,
               Index choices);

  /// A moment <f> grows by the real part of the sum of terms()[k] f(GumbelSum::node(k)).
  const Eigen::ArrayXcd& terms() const { return terms_; }
  /// The growth of the entropy that is left in the activity and the choice, over the activity.
  double entropy() const { return entropy_; }

  /// More noise also makes the other choices harder to rule out. For an active device, that adds
  /// R^T R to Response::shared, where R is this matrix with a column for each mode of one path.
  Eigen::MatrixXd response(const Eigen::ArrayXd& snr, Index modes) const;

 private:
  GumbelSum grid_;
  Eigen::ArrayXcd transform_, terms_;
  Eigen::ArrayXd sensitivity_;
  double entropy_ = 0;
};

}  // namespace grantfree
