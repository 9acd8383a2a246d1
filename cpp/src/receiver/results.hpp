#pragma once

#include "receiver/subspace.hpp"

namespace grantfree::receiver {

/// The parts of DetectionBuffers that have an entry for each sender.
struct DeviceBuffers {
  /// Those of `all`, from the sender `first`.
  template <class Real>
  DeviceBuffers(const DetectionBuffers<Real>& all, Index first)
      : active(all.active + first),
        llr(all.llr + first),
        probability(all.probability + first),
        error_variance(all.error_variance ? all.error_variance + first : nullptr),
        choice(all.choice ? all.choice + first : nullptr),
        choice_probability(all.choice ? all.choice_probability + first : nullptr) {}

  bool* active;
  double *llr, *probability, *error_variance;
  Index* choice;
  double* choice_probability;
};

/// Turns a posterior over columns into the results of senders, in the caller's units.
class ResultWriter {
 public:
  /// `map` must outlive it.
  ResultWriter(const Pilots& pilots, SubspaceMap& map);

  /// Writes the ratios, the probabilities and the choices.
  void write_beliefs(const Posterior& posterior, const ActivityPrior& prior,
                     const DeviceBuffers& result) const;
  /// Writes the error variances, for the decisions in `result`. `unit` is the stated noise
  /// amplitude.
  void write_errors(const Posterior& posterior, const Prior& prior, double unit,
                    const DeviceBuffers& result);
  /// Writes E[s | active] of one sender: its columns x antennas.
  template <class Real>
  void write_channels(const Posterior& posterior, const ActivityPrior& prior, double unit,
                      Id sender, std::complex<Real>* rows);

 private:
  const Pilots& pilots_;
  SubspaceMap& map_;
  /// Per column: the power that the user's paths have for a unit of gain in the receiver.
  Eigen::ArrayXd scale_;
  std::vector<double> weights_;  ///< Of one sender's columns.
  Matrix<Complex> paths_;        ///< Of one choice, before they are mixed.
};

}  // namespace grantfree::receiver
