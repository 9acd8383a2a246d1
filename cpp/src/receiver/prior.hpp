#pragma once

#include <vector>

#include "grantfree/model.hpp"
#include "receiver/pilots.hpp"

namespace grantfree::receiver {

/// A group as the receiver sees it.
struct Population {
  Index first, count;
  double activity;
  /// antennas x rank, with orthogonal columns and an energy of 1 per antenna, less the modes that
  /// are far below the noise. Empty if isotropic.
  Matrix<Complex> factor;

  bool isotropic() const { return factor.size() == 0; }
};

/// The model for pilots of unit norm, in units of the stated noise, where single precision holds
/// it.
struct Prior {
  Index antennas = 0;
  double noise = 1;
  std::vector<Population> groups;
  Eigen::VectorXd gain;      ///< Per device.
  Eigen::VectorXd log_odds;  ///< Per device, padded for the kernels.
  std::vector<Id> group_of;

  /// Without groups yet.
  Prior(Index antennas, Eigen::VectorXd gain);
  /// `headroom` is how far the SNR may yet rise by learning.
  Prior(const Model& model, const Pilots& pilots, double headroom);

  Index devices() const { return gain.size(); }
  bool isotropic() const;
  Index rank(const Population& group) const {
    return group.isotropic() ? antennas : group.factor.cols();
  }
  auto gains(const Population& group) const { return gain.segment(group.first, group.count); }

  /// An upper bound on the dimensions that the channels span.
  Index dimensions() const;
  /// The group's factor, with the identity written out.
  Matrix<Complex> factor(const Population& group) const;
  /// An upper estimate of the power along any one pilot and mode, over the noise.
  double dynamic_range(Index pilot_length) const;
  /// Whether estimators built for one serve the other.
  bool same_modes(const Prior& other) const;

  Population& add_group(Index count, double activity);
  void set_activity(Population& group, double activity);
};

}  // namespace grantfree::receiver
