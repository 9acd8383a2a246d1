#pragma once

#include <optional>

#include "receiver/context.hpp"
#include "receiver/prior.hpp"
#include "receiver/slot.hpp"

namespace grantfree::receiver {

/// The likelihood of Gaussian devices with all the correlation that the layers ignore. With
/// s = sqrt(power) A d and Y = H d + W, it takes the Cholesky factor of I + H^H H / noise, which
/// has a row for each mode of each device that is above the noise.
class JointLikelihood {
 public:
  JointLikelihood(const Context& context, const ChannelPrior& prior);

  /// log p(Y), up to a constant, for the devices that have more than the least probability. Nothing
  /// if they have too many modes.
  std::optional<double> operator()(const Slot& slot, const Prior& prior,
                                   const Eigen::VectorXd& probability);

 private:
  struct Unknown {
    Index place, mode;  ///< Among `devices_`, and among the rows of `modes_`.
    double amplitude;
  };

  bool list_unknowns(const Prior& prior, const Eigen::VectorXd& probability);

  const Pilots& pilots_;
  Algebra<double> algebra_;
  std::vector<Index> first_mode_;  ///< Per group, and the end.
  Panel<double> modes_;            ///< The rows of all groups' A^T.
  Eigen::VectorXd strength_;       ///< Their energies.
  Index most_;
  std::vector<Id> devices_, heard_;
  std::vector<Unknown> unknowns_;
  std::vector<Index> heard_place_;
  Panel<double> gathered_, outputs_, pilot_gram_, mode_gram_, system_;
};

}  // namespace grantfree::receiver
