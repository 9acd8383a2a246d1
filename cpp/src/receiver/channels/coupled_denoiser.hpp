#pragma once

#include "numerics/eigensolver.hpp"
#include "receiver/devices.hpp"

namespace grantfree::receiver {

/// The Gaussian denoiser for a channel CN(0, gain A A^H) that is correlated across layers, given
/// independent observations of each. Their precisions differ by device, so each device has its own
/// rank x rank system I + gain A^H diag(precision) A.
class CoupledDenoiser {
 public:
  /// `factor` is A, layers x rank.
  CoupledDenoiser(const Algebra<double>& algebra, const Matrix<Complex>& factor);

  Eigen::VectorXd precision;  ///< Input, per layer.
  Panel<double> z;            ///< Input, one row: precision times the observation.
  Eigen::VectorXd variance;   ///< Output, per layer, given activity.
  Panel<double> mean;         ///< Output, one row, given activity.

  /// Returns the log-likelihood ratio.
  double denoise(double gain);
  /// Writes the SNRs of the modes, padded with zeros to one per layer.
  void mode_snr(double gain, double* snr);

 private:
  void form_system(double gain);

  Algebra<double> algebra_;
  Index layers_, rank_;
  Panel<double> factor_, rows_, system_, root_, inverse_root_, coordinates_;
  Eigensolver solver_;
};

}  // namespace grantfree::receiver
