#pragma once

#include <optional>
#include <string>

#include "grantfree/phases.hpp"
#include "grantfree/prediction.hpp"

namespace grantfree {

/// Upper bounds in (0, 1) for every group; at least one must be set. With both error rates, each
/// group takes the threshold that meets `false_alarm`; with one, the threshold of least error. A
/// finite cell must also meet both when each device has its own threshold for `false_alarm`.
struct Targets {
  std::optional<double> missed_detection, false_alarm;
  std::optional<double> channel_error;      ///< Bounds GroupPrediction::channel_nmse.
  std::optional<double> wrong_choice = {};  ///< Bounds GroupPrediction::wrong_choice().
};

struct DimensionOptions : PredictionOptions {
  /// Whether the power is fixed per pilot symbol, so that the gains grow with the pilot length.
  bool symbol_power = false;
  /// Where the prediction has a caveat and the cell is small, checks the answer by a simulation of
  /// up to a minute, and asks for more resources until that meets the targets too.
  bool confirm = true;
};

/// If nothing is feasible, the fields describe the most favourable value that was tried.
struct Dimensioning {
  bool feasible;
  double value;                 ///< On the feasible side of the edge.
  Index limiting_group;         ///< The one that misses its target by most just past `value`.
  std::string limiting_target;  ///< The name of that field of Targets.
  std::string reason;           ///< One sentence on what limits the value.
  bool converged;               ///< Whether the predictions on both sides of `value` converged.
  bool confirmed;               ///< Whether a simulation has met the targets.
  Model model;                  ///< With the value in place.
  Prediction prediction;        ///< Of that model.
  Vector<double> thresholds;    ///< Each group's, at which its error rates were judged.
};

/// The least pilot length, power or number of antennas, or the greatest activity, that meets the
/// targets. The search starts at the model's own value.
GRANTFREE_API Dimensioning dimension(const Model& model, Parameter parameter,
                                     const Targets& targets, const DimensionOptions& options = {});

}  // namespace grantfree
