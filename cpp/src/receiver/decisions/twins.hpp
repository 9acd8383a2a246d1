#pragma once

#include "receiver/posterior.hpp"

namespace grantfree::receiver {

/// Devices with the same pilot and the same prior, whose choices agree in all other paths too.
/// Nothing can tell them apart, but an algorithm that visits them in turn favours one.
class Twins {
 public:
  Twins(const Pilots& pilots, const Prior& prior);

  /// Gives all twins of a set their mean probability and channel.
  void equalize(const Context& context, const Prior& prior, Posterior& posterior);

 private:
  std::vector<std::vector<Likeness::Twin>> sets_;
  Vector<Complex> channel_;
  std::vector<Id> senders_;  ///< The first columns of those that have any twin.
  /// Per column, if there are twins: the logs of the probabilities that it is in use, and that its
  /// sender is silent.
  Eigen::VectorXd active_, silent_;
};

}  // namespace grantfree::receiver
