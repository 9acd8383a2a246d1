#pragma once

#include "grantfree/dimension.hpp"

namespace grantfree {

/// A model, judged against the targets by its prediction.
struct Trial {
  /// `value` is that of the parameter which is being solved for.
  Trial(double value, Model model, const Targets& targets, const PredictionOptions& options);

  /// Judges it by simulation too, with both ways of setting the receiver's thresholds.
  void rehearse(const Targets& targets, const PredictionOptions& options);

  bool meets() const { return worst.excess() <= 1; }

  struct Figure {
    double excess() const { return value / target; }

    Index group = 0;
    const char* name = "";
    double value = -1, target = 1;
    bool simulated = false;
  };

  double value;
  Model model;
  Prediction prediction;
  Vector<double> thresholds;
  Figure worst;  ///< The one that comes out worst against its target.
  bool rehearsed = false;

 private:
  void compare(Figure figure);
};

}  // namespace grantfree
