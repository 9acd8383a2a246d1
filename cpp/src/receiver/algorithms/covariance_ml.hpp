#pragma once

#include "receiver/algorithms/network_fit.hpp"
#include "receiver/gaussian/gaussian_model.hpp"

namespace grantfree::receiver {

/// Covariance ML: coordinate descent on the likelihood of Y Y^H over each device's power, which
/// known gains cap. Rank-one updates of K^-1 lose digits, so it works in double precision.
class CovarianceMl final : public Inference {
 public:
  /// `model` turns the powers into ratios and channels, and like `layers` must outlive this.
  CovarianceMl(const Context& context, const Prior& prior, const Layers& layers,
               GaussianModel& model);
  CovarianceMl(const CovarianceMl&) = delete;

  void run(const Task& task, Posterior& result) override;

  /// If the gains are not known, the prior with those that the last run tested the devices at.
  const Prior* fitted() const { return fitted_ ? &*fitted_ : nullptr; }

 private:
  /// Lists the devices that may get any power, and gives them their first.
  void choose_candidates(const Task& task);
  Outcome fit(const Task& task);
  /// Visits the devices in their order: `everyone`, or those that have power. Returns the squared
  /// relative change of K, on average over the antennas.
  double sweep(const Task& task, bool everyone, Outcome& outcome);
  /// Only Y Y^H / M counts, so T antennas can stand for any more.
  void compress(const Panel<double>& received, Index antennas, double noise);
  /// Forms K^-1 and K^-1 Y afresh.
  void invert(double noise);
  /// Moves each power of a tile in turn to its best value. Returns the squared relative change of
  /// K.
  double descend(const ChannelPrior& prior, DeviceList devices);

  const Context& context_;
  GaussianModel& model_;
  Algebra<double> algebra_;
  Panel<double> compressed_;
  LayerSystem<double>::Workspace work_;
  LayerSystem<double> system_;
  Panel<double> inverse_, score_;
  Panel<double> filters_, outputs_;  ///< f^H K^-1 and f^H K^-1 Y for the pilots f of a tile.
  Panel<double> conjugate_, overlaps_;
  std::vector<Id> order_, present_;
  Eigen::VectorXd power_;
  std::optional<Prior> fitted_;          ///< Only if the gains are not known.
  std::unique_ptr<NetworkFit> network_;  ///< Takes the steps if there are several access points.
  Posterior first_pass_;
};

}  // namespace grantfree::receiver
