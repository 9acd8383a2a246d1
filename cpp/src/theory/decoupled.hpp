#pragma once

#include "theory/gain_rule.hpp"

namespace grantfree {

/// How much of a Response's matrices is computed. With a device in each group and a mode for each
/// access point, the full ones would cost the square of the points for every device.
enum class Coupling { full, diagonal };

/// Sums over a group whose devices each see modes of SNR gain * share * snr[i] in unit white
/// noise, on each path. The errors are sums over the paths and the choices.
struct Response {
  Response(const GainRule& gains, const Eigen::ArrayXd& snr, const Eigen::ArrayXd& multiplicity,
           Coupling coupling = Coupling::full);

  Eigen::VectorXd direct_diagonal() const {
    if (direct.cols() == 1) return direct;
    return direct.diagonal();
  }

  double information;  ///< Nats.
  Eigen::ArrayXd
      error;  ///< The MMSE of each mode over snr[i], which stays finite as that vanishes.

  // When the noise covariance I becomes I + X, the error matrix grows by direct(i, j) X(i, j), and
  // its diagonal also by shared * (multiplicity * diagonal of X), as detection gets harder.
  // With Coupling::diagonal, each is one column that holds its diagonal.
  Eigen::MatrixXd direct, shared;
};

}  // namespace grantfree
