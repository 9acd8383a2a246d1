#pragma once

#include <optional>
#include <string>
#include <vector>

#include "grantfree/model.hpp"

namespace grantfree {

/// The theory treats a device by itself if it has its own activity, covariance or gains at several
/// access points. Past these many, or these many times the points, that would take minutes.
namespace limits {
inline constexpr Index theory_devices = 100'000, theory_links = 500'000;
/// Its time grows with the square of the number of paths.
inline constexpr Index theory_paths = 256;
}  // namespace limits

enum class Estimator {
  amp,    ///< The fixed point that state evolution reaches from knowing nothing.
  bayes,  ///< The fixed point of greatest free entropy, which no estimator beats.
};

struct PredictionOptions {
  Estimator estimator = Estimator::amp;
  /// Each group by itself in its dominant subspace, with the other groups as noise.
  bool per_group = false;
  /// The share of a group's channel energy that this subspace holds, in (0, 1].
  double subspace_energy = 1.0;
  /// The limit of many antennas, where errors of detection no longer add to the interference.
  bool many_antennas = false;
  /// The limit of many devices at the model's ratios, instead of the cell at its own size. State
  /// evolution and fixed points are that limit whatever this says.
  bool large_system = false;
  /// If not empty, every slot has exactly so many active devices: in all, or in each group. The
  /// receiver still assumes the model's activities. Only `predict` and `dimension` read it.
  std::vector<Index> active;
};

/// Points of a receiver operating characteristic.
struct Roc {
  Vector<double> threshold, false_alarm, missed_detection;
};

/// What a group's devices see in those slots that carry one load. The vectors run over the modes of
/// the antennas, which each path has at its share of the gain.
struct Load {
  double probability = 1;
  Vector<double> snr;     ///< At gain 1.
  Vector<double> energy;  ///< Of the channel, at gain 1.
  Vector<double> error;   ///< Of the posterior mean, summed over devices and columns, per `energy`.
  double thermal_share = 1;  ///< The receiver's own noise over the equivalent noise.
  double scatter = 0;        ///< Relative variance of the SNR between devices of one gain.
};

/// The SNRs of a device's modes are gain * share * snr * exp(i * step) with probability[i].
struct SnrLaw {
  /// Rounding to this grid changes a rate of 1e-7 by about 1 %.
  static constexpr double step = 0.01;

  Vector<double> snr, probability;
};

/// A group's gains, for means over its devices. If there are very many, fewer stand for them.
struct GainCounts {
  Vector<double> gain, devices;
};

/// What the devices of one group see. Figures average over the devices and over the slots.
/// A device is declared active when its log-likelihood ratio, without the prior odds, exceeds the
/// threshold; the default is the one of least error, log((1 - activity) / activity).
struct GRANTFREE_API GroupPrediction {
  using Threshold = std::optional<double>;

  double missed_detection(Threshold threshold = {}) const;
  double false_alarm(Threshold threshold = {}) const;
  /// That of the mean activity, if each device has its own.
  double least_error_threshold() const;
  /// The one threshold that gives the group this false-alarm rate, in [0, 1].
  double threshold_for(double false_alarm) const;
  /// When each device has its own threshold for this rate, as a Receiver gives it.
  double missed_detection_at(double false_alarm) const;
  Roc roc(const Vector<double>& false_alarms) const;
  /// That the most probable choice of an active device, detected or not, is not the one it sent.
  double wrong_choice() const;

  /// The same, device by device.
  Vector<double> missed_detection_per_device(Threshold threshold = {}) const;
  Vector<double> false_alarm_per_device(Threshold threshold = {}) const;
  Vector<double> wrong_choice_per_device() const;
  Vector<double> threshold_per_device(double false_alarm) const;
  Vector<double> nmse_per_device() const;
  Vector<double> channel_nmse_per_device() const;
  Vector<double> activity_per_device() const;
  /// All figures of one device, counted from the start of the group.
  GroupPrediction device(Index device) const;

  /// antennas x antennas: the error covariance of an active device's channel estimate, given its
  /// choice and summed over its paths.
  Matrix<Complex> channel_error() const;

  double nmse = 0;          ///< Error of the posterior mean, on all columns, over their energy.
  double channel_nmse = 0;  ///< Trace of channel_error() over the energy of the channel.

  Index devices = 0;
  double activity = 0;
  double assumed_activity = 0;  ///< The model's, which differs if the count is given.
  Vector<double> gain;          ///< One for all devices, or one each.
  /// If the devices differ in more than one gain, a prediction for each. The group's own figures
  /// are then means over its active devices, or for false alarms its silent ones, and it has no
  /// modes.
  std::vector<GroupPrediction> members;
  std::vector<Load> loads;  ///< Only one in a large system.
  SnrLaw snr_law;

  // The modes at the mean load, in which both the group's covariance and the equivalent noise are
  // diagonal.
  Load mean_load;
  Vector<double> multiplicity;        ///< Dimensions that each mode stands for.
  Vector<double> mode_channel_error;  ///< Of an active device, along each column of `basis`.
  /// A column per mode, with covariance = basis basis^H. If there is a column too few, the columns
  /// are orthonormal and the last mode stands for all other directions. If there are none, the
  /// modes are the access points.
  Matrix<Complex> basis;

  GainCounts gain_counts;
  Index choices = 1;             ///< The model's.
  std::vector<double> paths{1};  ///< The model's.
};

/// The performance of a cell, or of a large system at one fixed point of state evolution. In a
/// finite cell, the noise and the free entropy are those of the mean load.
struct GRANTFREE_API Prediction {
  /// antennas x antennas: noise plus the interference that is left, in the unit of the gains.
  Matrix<Complex> noise_covariance() const;

  double nmse = 0;           ///< Error of the posterior mean over the energy of the signal.
  double noise = 0;          ///< Mean diagonal of noise_covariance().
  double free_entropy = 0;   ///< Nats per device.
  bool stable = true;        ///< Whether state evolution returns here when disturbed.
  bool converged = true;     ///< Whether `uncertainty` is below 1e-6.
  double uncertainty = 0;    ///< Estimated relative error of the equivalent noise.
  bool large_system = true;  ///< Whether this is the limit, and not the cell at its own size.
  std::string caveat;  ///< Why the figures of this finite cell are less sure than usual, or empty.
  std::vector<GroupPrediction> groups;

  Index antennas = 0, pilot_length = 0;
  double noise_variance = 0;
  Vector<double> thermal_noise;  ///< At each antenna.
};

GRANTFREE_API Prediction predict(const Model& model, const PredictionOptions& options = {});

/// Whether `predict` takes the model, or would refuse it for its size or its kind. Every function
/// of the theory refuses choices that are points of a grid.
GRANTFREE_API bool covers(const Model& model, bool per_group = false);

/// Stable and unstable ones, in order of rising noise. Ignores `options.estimator`.
GRANTFREE_API std::vector<Prediction> fixed_points(const Model& model,
                                                   const PredictionOptions& options = {});

/// Entry t describes iteration t + 1 of undamped AMP.
struct Trajectory {
  Vector<double> nmse, noise, free_entropy;  ///< As in Prediction.
  Matrix<double> group_nmse;                 ///< iterations x groups.
  bool converged = false;                    ///< Whether the last entry is within 1e-8 of `limit`.
  Prediction limit;                          ///< Where it ends, however many iterations that takes.
};

/// Starts from knowing nothing, or if `informed` from knowing the signal, and stops at the limit or
/// after `iterations` (at most 1e6). Ignores `options.estimator`.
GRANTFREE_API Trajectory state_evolution(const Model& model, Index iterations = 1000,
                                         bool informed = false,
                                         const PredictionOptions& options = {});

/// Nats per device at a positive definite equivalent noise covariance, in the unit of the gains.
GRANTFREE_API double free_entropy(const Model& model, const Matrix<Complex>& noise_covariance,
                                  bool many_antennas = false);
/// The same at each of these multiples of the identity.
GRANTFREE_API Vector<double> free_entropy_curve(const Model& model, const Vector<double>& noise,
                                                bool many_antennas = false);

/// One device in unit white noise, active with some probability.
struct DecoupledChannel {
  double information = 0;  ///< Between signal and observation, in nats.
  Vector<double> mmse;     ///< Of each mode, summed over the choices.
};

/// `snr` holds the variance of each mode of an active device, from 0 to 1e30. With several
/// `choices`, each has such modes of its own, and an active device uses one of them.
GRANTFREE_API DecoupledChannel decoupled_channel(const Vector<double>& snr, double activity,
                                                 Index choices = 1);

}  // namespace grantfree
