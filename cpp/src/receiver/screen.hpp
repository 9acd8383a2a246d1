#pragma once

#include <limits>

#include "receiver/estimator.hpp"

namespace grantfree::receiver {

/// Decides which devices an iteration visits.
///
/// A device whose posterior mean is negligible goes dormant, and from then on counts as noise with
/// its posterior power. That covers both the surely silent and those still too weak to be seen. It
/// is visited again when that power has become a fair share of the falling noise.
class Screen {
 public:
  /// A run of devices with the same modes.
  struct Range {
    Range(Index first, Index count, Index rank, const Context& context);

    Index first, count;
    /// One device's share of the whitened noise, if all devices shared it equally.
    double share;
    /// The whitened power of a channel of unit gain: tr C S^-1 for the effective noise S.
    double visibility = 0;
    double clock = 0;
    std::span<const Id> selected;
    double dormant_power = 0;  ///< Of those not selected, in units of gain.
  };

  explicit Screen(const Context& context);

  /// Makes every device dormant at its prior power.
  void reset();
  /// Fills in range.selected and range.dormant_power.
  void select(Range& range, int iteration, bool everyone);

  /// Takes a visit's whitened |E[s]|^2 and E[|s|^2], and says whether the device stays awake.
  bool report(const Range& range, Id device, double mean_energy, double power, double risk) {
    if (!enabled_ || mean_energy > KNOB("B", 1e-4) * range.share) {
      risk_[device] = awake_mark;
      due_[device] = 0;
      return true;
    }
    power_[device] = power / range.visibility;
    risk_[device] = risk / range.visibility;
    due_[device] = KNOB("C", 3) * range.clock;
    return false;
  }
  bool awake(Id device) const { return risk_[device] == awake_mark; }
  double power(Id device) const { return power_[device]; }

  /// Takes each iteration's step size and tr K^-1, and says whether neither has improved for
  /// `patience` iterations. Such a run is waiting for some unlikely device to turn out active.
  bool stalled(double step, double precision, int patience) {
    const bool progress = step < KNOB("PS", 0.7) * best_step_ || precision > KNOB("PP", 1.2) * best_precision_;
    if (progress) {
      best_step_ = step;
      best_precision_ = precision;
    }
    idle_ = progress ? 0 : idle_ + 1;
    return idle_ >= patience && (idle_ - patience) % int(KNOB("EV", 2)) == 0;
  }

  /// Whether the dormant devices' last visit is too old to end on, given each step's size.
  void advance(double step) { drift_ += step; }
  void restart_drift() { drift_ = 0; }
  bool stale(double tolerance) const { return enabled_ && drift_ > KNOB("D", 4) * tolerance; }

 private:
  static constexpr float awake_mark = std::numeric_limits<float>::max();

  const Prior& prior_;
  bool enabled_;
  std::vector<float> power_, risk_, due_;
  std::vector<Id> selected_;
  double drift_ = 0, best_step_ = 0, best_precision_ = 0;
  int idle_ = 0;
};

}  // namespace grantfree::receiver
