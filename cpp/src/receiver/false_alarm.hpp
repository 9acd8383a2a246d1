#pragma once

#include "receiver/layers.hpp"

namespace grantfree::receiver {

/// Tests each device of a group at a target false-alarm rate. For a silent device with the mode
/// SNRs lambda, llr + sum log(1 + lambda) is a sum of exponentials weighted lambda / (1 + lambda).
class FalseAlarmTest {
 public:
  FalseAlarmTest(double rate, const Layers& layers);

  /// Write the device's SNR in each layer here, then call `passes`.
  double* snr() { return snr_.data(); }
  bool passes(double llr);

 private:
  double rate_, width_;
  double quantile_;  ///< For one layer of unit weight.
  std::vector<double> snr_, weights_;
};

}  // namespace grantfree::receiver
