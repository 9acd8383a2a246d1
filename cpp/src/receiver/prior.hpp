#pragma once

#include "grantfree/model.hpp"
#include "receiver/activity/activity_prior.hpp"
#include "receiver/channels/channel_prior.hpp"
#include "receiver/pilots/pilots.hpp"

namespace grantfree::receiver {

/// The model for pilots of unit norm, in units of the stated noise, where single precision holds
/// it. The activity has the model's groups. The channels have them too, except that a sender with
/// its own covariance is a group by itself, and all devices of a network are one.
struct Prior {
  /// Its channels have no groups yet.
  Prior(Index antennas, Eigen::VectorXd gain, ActivityPrior activity);
  /// `headroom` is how far the SNR may yet rise by learning.
  /// A model with several access points needs its `network`.
  Prior(const Model& model, const Pilots& pilots, double headroom,
        std::shared_ptr<const Network> network = {});

  /// For some whole senders, in rising order.
  Prior part(DeviceList devices) const;

  Index devices() const { return channels.gain.size(); }
  Layout layout() const { return activity.layout(); }
  Index senders() const { return devices() / layout().width(); }
  Index antennas() const { return channels.antennas; }
  /// Those of the channels.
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
  /// Per layer: more white noise, from the links that a network leaves out.
  Eigen::VectorXd background;
  /// False if the noise includes other groups' signals, of which only the mean power is known.
  bool noise_is_stated = true;

 private:
  void add_channels(const Model& model, Index group, const Pilots& pilots, double headroom);
};

}  // namespace grantfree::receiver
