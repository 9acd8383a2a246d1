#pragma once

#include "receiver/detector.hpp"
#include "receiver/subspace.hpp"

namespace grantfree::receiver {

/// Devices that are processed together, all of them or one group, with the way from the antennas
/// to their detector and back to the caller's units.
class Part {
 public:
  /// `context` has the prior of `subspace`, and the pilots of its devices.
  Part(Context context, const Subspace& subspace, Index first_group, Index first_device);

  /// Fills in this part's share of `result`. `unit` is the stated noise amplitude.
  template <class Real>
  void detect(const Slot& slot, double unit, const DetectionBuffers<Real>& result);

  /// Of the last slot, in units of the stated noise.
  const Report& report() const { return report_; }
  double effective_noise() const { return scale_ * scale_ * detector_.effective_noise(); }

  bool update(const Prior& prior) { return detector_.update(prior); }

 private:
  void project(const Slot& slot, Slot& projected) const;
  template <class Real, class Channels>
  void write_channels(const Channels& channels, double unit, const DetectionBuffers<Real>& result);

  Pilots pilots_;
  Algebra<double> algebra_;
  Index first_group_, first_device_;
  double scale_;
  Panel<double> projection_, embedding_, coordinates_, channel_;
  std::optional<Slot> own_slot_;
  Detector detector_;
  Report report_;
};

}  // namespace grantfree::receiver
