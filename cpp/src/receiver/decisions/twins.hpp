#pragma once

#include "receiver/posterior.hpp"

namespace grantfree::receiver {

/// Devices with the same pilot and the same prior, whose senders agree in all other columns too.
/// Nothing can tell them apart, but an algorithm that visits them in turn favours one.
class Twins {
 public:
  Twins(const Pilots& pilots, const Prior& prior);

  /// Gives all twins of a set their mean probability and channel.
  void equalize(const Context& context, const Prior& prior, Posterior& posterior);

 private:
  std::vector<std::vector<Likeness::Twin>> sets_;
  Vector<Complex> channel_;
  Eigen::VectorXd
      silent_;  ///< Per device, if there are twins: the log of its sender's probability of silence.
};

}  // namespace grantfree::receiver
