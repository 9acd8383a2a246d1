#pragma once

#include "receiver/gaussian/gaussian_model.hpp"

namespace grantfree::receiver {

/// Asks of each confidently detected device who else could have sent its signal.
///
/// Message passing treats devices as independent, so of two with similar pilots it takes one and is
/// sure of it. With both of their sites taken out of K, the odds of either one in place of the
/// other are exact. Those are differences of large ratios, hence the double precision.
class Rivals {
 public:
  Rivals(const Context& context, const Prior& prior, const Layers& layers);

  /// The shares of the confident devices, and of the detected energy, that belong to rivals.
  struct Contested {
    double devices = 0, energy = 0;
  };
  /// Looks among `devices`, which are in rising order.
  Contested contest(const Slot& slot, const Prior& prior, DeviceList devices,
                    const Posterior& posterior);
  /// Moves the probability that the last contest found misplaced.
  void concede(const Slot& slot, const Prior& prior, DeviceList devices, Posterior& posterior);

  GaussianModel& model() { return model_; }

 private:
  /// Adds one layer's part to the rises, for a tile of holders against all challengers.
  void compare(const ChannelPrior& prior, DeviceList holders, Index layer);

  const Context& context_;
  LayeredModel<double> model_;
  MatchedFilter<double> filter_;
  Panel<double> pilots_, overlaps_, outputs_;
  std::vector<Id> holders_, challengers_, heard_, winners_;
  Vector<Complex> layered_, channel_;
  Eigen::VectorXd llr_;  ///< Of the exact pass.
  /// Holders of a tile x devices: how much the rival's ratio rises without the holder, and the
  /// holder's without the rival.
  Matrix<double> rival_rise_, holder_rise_;
  Eigen::VectorXd kept_,
      won_;  ///< Per device: the log-odds of keeping its place, and probability gained.
};

}  // namespace grantfree::receiver
