#pragma once

#include "receiver/context.hpp"
#include "receiver/prior.hpp"

namespace grantfree::receiver {

/// How a run ended. With K the covariance of Y given the beliefs, the residual Y - F X is the noise
/// variance times K^-1 Y, so it should have the energy noise^2 tr K^-1.
struct Outcome {
  Algorithm algorithm = Algorithm::amp;
  Status status = Status::converged;
  int iterations = 0;
  double noise = 1;         ///< The noise variance that the run assumed.
  bool rounded = false;     ///< Whether that is the level of rounding, which was above the prior's.
  bool off_grid = false;    ///< Whether it let senders lie between the points of their grid.
  double score_energy = 0;  ///< |K^-1 Y|^2
  double precision_trace = 1;  ///< tr K^-1
  double work = 0;             ///< Complex multiplications, roughly.
  double samples = 1;          ///< The entries of Y.

  bool settled() const { return status <= Status::inconsistent; }
  double residual_ratio() const { return score_energy / precision_trace; }
  /// The dimensions that the active devices leave to the noise.
  double freedom() const { return noise * precision_trace; }
  /// The mean noise variance that an estimate sees, interference included.
  double effective_noise() const { return samples / precision_trace; }
};

/// All that one run found, in the units of the prior. It has its full size from the start, so runs
/// overwrite it and swap it without allocating.
struct Posterior {
  Posterior(const Context& context, const Prior& prior);

  /// Fills in what follows from `llr` and `outcome`. A run that diverged leaves the prior.
  void complete(const Context& context, const Prior& prior);

  /// Becomes the mixture of itself and `other`, which has the log-odds `lead` against it.
  void blend(const Posterior& other, double lead, const Prior& prior);

  bool has_channels() const { return outcome.status != Status::diverged; }
  /// |E[h | active]|^2
  double channel_energy(Id device) const;
  /// Its ChannelPrior::antenna_power.
  double channel_power(const ChannelPrior& prior, Id device) const;
  template <class Real>
  void set_channel(Index device, const std::complex<Real>* row, Complex scale = 1) {
    using Row = Eigen::Map<const Eigen::RowVectorX<std::complex<Real>>>;
    const auto set = [&]<class Stored>(const Panel<Stored>& rows) {
      rows.matrix().row(device) = (scale * Row(row, rows.width()).template cast<Complex>())
                                      .template cast<std::complex<Stored>>();
    };
    std::visit(set, channels);
  }
  /// With their variances and SNRs.
  void copy_channels(const Posterior& other);
  auto probabilities() const { return probability.head(power.size()).array(); }
  /// The expected number of active senders among these columns, or among all.
  double active(DeviceSpan devices) const { return devices.of(probability).sum() / layout.paths; }
  double active() const { return probabilities().sum() / layout.paths; }
  /// The expected number of wrong decisions, roughly, by these probabilities or by its own.
  double doubt(const Eigen::VectorXd& by) const;
  double doubt() const { return doubt(probability); }

  Layout layout;
  Outcome outcome;
  Eigen::VectorXd llr, probability;  ///< Per device, padded for the kernels.
  Eigen::VectorXd power;             ///< Per device: the probability times the gain.
  /// Per group: the share of the pilot symbols that interference leaves free in its directions.
  Eigen::VectorXd free_share;
  Eigen::VectorXd point_noise;    ///< The effective noise at each access point of a network.
  kernels::EitherPanel channels;  ///< devices x columns: E[h | active], as precise as the pilots.
  Eigen::VectorXd variance;  ///< Per device: the ChannelPrior::antenna_power of that mean's error.
  Panel<double> score;       ///< antennas x T: the conjugate of K^-1 Y. No rows unless isotropic.

  // These have rows only if the options ask for a false-alarm rate.
  Eigen::VectorXd tested_llr;  ///< Ratios whose law under silence is known.
  Matrix<double> snr;          ///< devices x places: the SNRs of the modes behind them.
};

}  // namespace grantfree::receiver
