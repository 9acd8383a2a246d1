#pragma once

#include <limits>

#include "receiver/prior.hpp"

namespace grantfree::receiver {

/// Decides which devices an iteration visits.
///
/// A device whose posterior mean is negligible goes dormant, and from then on counts as noise with
/// its posterior power. That covers both the surely silent and those still too weak to be seen. It
/// is visited again when that power has become a fair share of the falling noise. What is
/// negligible depends on the pace: while the noise halves in each iteration, a percent of it does
/// not matter.
class Screen {
 public:
  struct GroupScreen : DeviceSpan {
    /// One device's share of the whitened noise, if all devices shared it equally.
    double share;

    // Set by `select`.
    DeviceList selected{};
    bool all = false;          ///< Whether none was left out.
    double dormant_power = 0;  ///< Of those not selected, in units of gain.
    float least_energy = 0;    ///< The whitened |E[s]|^2 that is worth an update.
    float unit = 0;            ///< 1 / visibility
    float least_power = 0;     ///< The cautious power that is worth a visit.
    float clock = 0, next_due = 0;
  };

  /// If it is not `enabled`, every iteration visits every device.
  Screen(const Prior& prior, Index pilot_length, bool enabled);
  void add_group(DeviceSpan devices, Index rank);
  const GroupScreen& group(Index g) const { return groups_[g]; }

  /// Makes every device dormant at its prior power. If screening is enabled, those powers are
  /// scaled down to add up to at most `most_power`.
  void reset(const Prior& prior, double most_power = std::numeric_limits<double>::infinity());

  /// Or goes on from a run that has just had a look at everyone, with the powers that it found and
  /// its cautious probabilities.
  void resume(const ChannelPrior& prior, const Eigen::VectorXd& power,
              const Eigen::VectorXd& plausibility);

  /// Starts an iteration, given the size of the last step relative to the noise, and tr K^-1.
  /// `settled` asks for a look at everyone. After `patience` iterations without progress, a run is
  /// waiting for some unlikely device to turn out active, so everyone gets frequent looks; with
  /// few antennas, nobody is screened until it moves on.
  void advance(double step, double precision, bool settled, int patience);
  /// `visibility` is the whitened power of a channel of unit gain: tr C S^-1 for the noise S.
  /// A sender is selected whole, if any of its columns is due.
  DeviceList select(Index group, double visibility) {
    return select(group, visibility, groups_[group]);
  }
  /// The same for some of the group's senders.
  DeviceList select(Index group, double visibility, DeviceSpan part);
  /// Then marks those of the selected choices that are not due themselves, and have had a visit
  /// before. They need no new look.
  void mark_resting(Index group, Id paths, std::span<char> resting);

  /// Takes a visit's whitened |E[s]|^2, E[|s|^2], and a cautious value of that. Says whether the
  /// device stays awake.
  bool report(const GroupScreen& group, Id device, float energy, float power, float risk) {
    const bool awake = energy >= group.least_energy;
    power_[device] = power * group.unit;
    risk_[device] = awake ? awake_mark : risk * group.unit;
    // A column that only came along with its sender keeps its time.
    const float later = due_[device] <= group.clock ? group.next_due : due_[device];
    due_[device] = awake ? 0 : later;
    return awake;
  }
  bool awake(Id device) const { return risk_[device] == awake_mark; }
  /// Each device's E[|s|^2] at its last visit, in units of gain; zero while a visit is pending.
  const Eigen::VectorXd& powers() const { return power_; }

  /// Whether it is time for the look at everyone with which a run ends. At the rate of its last two
  /// steps, the next will then be within the tolerance.
  bool ending(double step, double previous_step, double tolerance) const {
    return step * (step < previous_step ? step / previous_step : 1) < tolerance &&
           !fresh(step, tolerance);
  }
  /// Whether the dormant devices' last visit is recent enough to end on, after a further `step`.
  bool fresh(double step, double tolerance) const {
    return !enabled_ || drift() + step < tuning::screen::stale_drift * tolerance;
  }

 private:
  static constexpr float awake_mark = std::numeric_limits<float>::max();

  /// Has no branch, since none could be predicted.
  bool due(const GroupScreen& group, Id device) const {
    return int(risk_[device] >= group.least_power) & int(due_[device] <= group.clock);
  }
  double drift() const { return run_.visited == power_.size() ? 0 : run_.drift; }

  Index antennas_, length_;
  Id width_;  ///< Of a sender.
  bool enabled_;
  std::vector<GroupScreen> groups_;
  Eigen::VectorXd power_;
  Eigen::VectorXf risk_, due_;
  std::vector<Id> selected_;

  struct Run {
    bool everyone = false, settled = false, suspended = false;
    int idle = 0;       ///< Iterations without progress.
    Index visited = 0;  ///< In this iteration.
    double pace = 0;    ///< The noise's relative fall in the last iteration.
    double age = 1, precision = 0, best_precision = 0, best_step = 0;
    /// The sum of the steps, or of the noise's falls, since all devices had a visit in an
    /// earlier iteration.
    double drift = std::numeric_limits<double>::infinity();
  } run_;
};

}  // namespace grantfree::receiver
