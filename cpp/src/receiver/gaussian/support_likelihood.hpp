#pragma once

#include <Eigen/Cholesky>

#include "receiver/context.hpp"
#include "receiver/prior.hpp"
#include "receiver/slot.hpp"

namespace grantfree::receiver {

/// The exact likelihood of an isotropic model around one set of active devices, the support.
/// Switching a device changes K = noise I + F diag(gain) F^H by rank one, so every device's ratio
/// follows from two correlations with the pilots. That loses digits, hence the double precision.
class SupportLikelihood {
 public:
  SupportLikelihood(const Context& context, Index antennas);

  void start(const Slot& slot, const Prior& prior);
  /// Computes everything afresh for `active`.
  void refresh();
  void toggle(Id device);

  /// The log-likelihood ratio of one device, given all the others.
  double ratio(Id device) const;
  /// Those of all silent devices and of the active one `absent`, as they would be without it.
  const Eigen::VectorXd& ratios_without(Id absent);

  /// Adds the row whose product with Y is the mean of an active device's channel. Returns the mean
  /// of that channel's power per antenna.
  double add_estimator(Id device, Complex* row);

  Vector<bool> active;

 private:
  /// Sets the filters to f^H K^-1 and f^H K^-1 Y Y^H K^-1.
  void filter(Id device);
  /// Writes the precisions and energies that a switch would give, and returns the factor by which
  /// it adds the square of the first filter to K^-1.
  double preview(Id device);

  Algebra<double> algebra_;
  double antennas_, noise_ = 1;
  Panel<double> pilots_;  ///< F, with a device in each column.
  Eigen::MatrixXcd covariance_;
  Eigen::LLT<Eigen::MatrixXcd> factor_;
  Panel<double> gram_, inverse_, half_, weighted_;  ///< Y Y^H, K^-1, and on to K^-1 Y Y^H K^-1.
  Panel<double> pilot_;                             ///< f^H
  Panel<double> filters_, overlaps_;                ///< Two rows each; the second is times F.
  // Per device, padded for the kernels.
  Eigen::VectorXd gain_, precision_, energy_;  ///< The last two are f^H K^-1 f and |f^H K^-1 Y|^2.
  Eigen::VectorXd next_precision_, next_energy_, ratios_, unused_;
};

}  // namespace grantfree::receiver
