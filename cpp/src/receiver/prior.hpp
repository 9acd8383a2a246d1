#pragma once

#include "grantfree/model.hpp"
#include "receiver/activity/activity_prior.hpp"
#include "receiver/channels/channel_prior.hpp"
#include "receiver/pilots/pilots.hpp"

namespace grantfree::receiver {

/// The model for pilots of unit norm, in units of the stated noise, where single precision holds
/// it. Both parts have the same groups.
struct Prior {
  /// Without groups yet.
  Prior(Index antennas, Eigen::VectorXd gain);
  /// `headroom` is how far the SNR may yet rise by learning.
  Prior(const Model& model, const Pilots& pilots, double headroom);

  void add_group(Index devices, double probability, Matrix<Complex> factor);

  Index devices() const { return channels.gain.size(); }
  Index antennas() const { return channels.antennas; }
  Index groups() const { return std::ssize(channels.groups); }

  /// Writes each device's activity times its gain.
  void mean_power(Eigen::VectorXd& power) const;
  /// The sum of that over a group.
  double mean_power(Index group) const;
  /// Modes of active devices that are expected above the noise, per sample that hears them.
  double load(Index pilot_length) const;
  /// An upper estimate of the power along any one pilot and mode, over the noise.
  double dynamic_range(Index pilot_length) const;

  ChannelPrior channels;
  ActivityPrior activity;
  double noise = 1;
  /// False if the noise includes other groups' signals, of which only the mean power is known.
  bool noise_is_stated = true;
};

}  // namespace grantfree::receiver
