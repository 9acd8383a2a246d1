#pragma once

#include "receiver/devices.hpp"

namespace grantfree::receiver {

/// A copy of the pilots in 16 bits, with which AMP's products take half the time. A pilot of T
/// symbols is then off by 98 - 10 log10(T) dB.
struct RoundedPilots {
  /// `pilots` has unit norm.
  explicit RoundedPilots(const Panel<float>& pilots);

  Panel<kernels::Short> rows;
  float peak;  ///< The largest real or imaginary part.
};

/// MatchedFilter for rounded pilots. It suits signals at the level of the noise, as scores are.
class RoundedFilter {
 public:
  RoundedFilter(const kernels::Variant& variant, Index signals, Index length);

  void prepare(const Panel<float>& signals);
  void apply(const Rows<kernels::Short>& pilots, const Rows<float>& out) const {
    const auto correlate =
        across_ ? variant_.rounded.correlate_across : variant_.rounded.correlate_along;
    correlate({.pilots = pilots, .signals = rounded_, .scales = scales_.flat().data(), .out = out});
  }

 private:
  const kernels::Variant& variant_;
  bool across_;
  Panel<kernels::Short> rounded_;
  Panel<float> columns_, scales_;
  Eigen::VectorXf factors_;  ///< Per signal: from it to its rounded values.
};

}  // namespace grantfree::receiver
