#pragma once

#include "receiver/devices.hpp"

namespace grantfree::receiver {

/// A copy of the pilots in 16 bits, with which AMP's products take half the time. A pilot of T
/// symbols is then off by 10 log10(T) - 95 dB.
struct RoundedPilots {
  /// `pilots` has unit norm.
  explicit RoundedPilots(const Panel<float>& pilots);

  Panel<kernels::Short> rows;
  float peak;  ///< The largest real or imaginary part.
  /// A copy in 8 bits, which halves a matched filter again. It is empty unless the processor has an
  /// instruction for that, and no symbol stands out.
  Panel<kernels::Short> bytes{0, 0};
  float byte_step = 0;
};

/// MatchedFilter for rounded pilots. It suits signals at the level of the noise, as scores are.
class RoundedFilter {
 public:
  /// The pilots are those from `first` on. `bytes` lets `glance` use their copy in 8 bits.
  RoundedFilter(const kernels::Variant& variant, const RoundedPilots& pilots, Index first,
                Index signals, bool bytes);

  void prepare(const Panel<float>& signals);
  void apply(DeviceList devices, const Rows<float>& out) const;
  /// As `apply`, but it may add noise some 35 dB below the signals.
  void glance(DeviceList devices, const Rows<float>& out) const;

 private:
  /// The signals in the form for one copy of the pilots.
  struct Operand {
    Panel<kernels::Short> signals;
    Panel<float> scales, offsets;
    void (*correlate)(const kernels::Correlation&);

    void apply(const Rows<kernels::Short>& pilots, const Rows<float>& out) const {
      correlate({.pilots = pilots,
                 .signals = signals,
                 .scales = scales.flat().data(),
                 .offsets = offsets.flat().data(),
                 .out = out});
    }
  };

  Operand operand(const kernels::Correlators& correlators, Index signals, Index length) const;
  void round(const Panel<float>& signals);
  /// Returns whether the bytes are fine enough.
  bool narrow();

  const kernels::Variant& variant_;
  const RoundedPilots& pilots_;
  Index first_;
  bool across_, narrowing_;
  bool narrowed_ = false;  ///< Whether `bytes_` holds the present signals.
  Operand shorts_, bytes_;
  Panel<float> columns_;
  Panel<kernels::Short> blank_;  ///< A pilot of zeros in 8 bits.
  Eigen::VectorXf factors_;      ///< Per signal: from it to its rounded values.
};

}  // namespace grantfree::receiver
