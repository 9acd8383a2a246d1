#pragma once

#include "theory/gain_rule.hpp"

namespace grantfree {

/// Sums over a group whose devices each see modes of SNR gain * snr[i] in unit white noise.
struct Response {
  Response(const GainRule& gains, const Eigen::ArrayXd& snr, const Eigen::ArrayXd& multiplicity);

  double information;  ///< Nats.
  Eigen::ArrayXd
      error;  ///< The MMSE of each mode over snr[i], which stays finite as that vanishes.

  // When the noise covariance I becomes I + X, the error matrix grows by direct(i, j) X(i, j), and
  // its diagonal also by shared * (multiplicity * diagonal of X), as detection gets harder.
  Eigen::MatrixXd direct, shared;
};

}  // namespace grantfree
