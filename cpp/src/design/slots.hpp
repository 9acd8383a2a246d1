#pragma once

#include <random>
#include <vector>

#include "grantfree/model.hpp"

namespace grantfree {

/// Random slots of a model. Busy ones make nearly all the errors, so unless `active` fixes the
/// count, they are drawn more often than they occur, and weigh less.
class Slots {
 public:
  /// `active` is that of PredictionOptions.
  Slots(const Model& model, std::vector<Index> active);

  void draw_pilots();
  void draw();

  Eigen::MatrixXcd pilots, received;
  Vector<bool> active;
  Vector<Index> choice;  ///< Of each active device.
  double weight = 1;

 private:
  Eigen::MatrixXcd normal(Index rows, Index cols, double variance);
  void choose_freely();
  void choose_exactly();

  const Model& model_;
  std::vector<Index> counts_;
  Eigen::ArrayXd activity_, busy_activity_;  // Of each device.
  std::mt19937_64 random_;
};

}  // namespace grantfree
