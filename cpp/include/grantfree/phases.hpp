#pragma once

#include <vector>

#include "grantfree/model.hpp"

namespace grantfree {

/// A jump between two branches of fixed points, as three pilot lengths in rising order.
struct Transition {
  double appears = 0;     ///< The better fixed point exists from here on.
  double bayes = 0;       ///< It is the optimum from here on.
  double amp = 0;         ///< The worse one, where AMP stops, exists up to here.
  double noise = 0;       ///< Equivalent noise of the worse one at `amp`, in the unit of the gains.
  bool converged = true;  ///< Whether the three lengths are right to 1e-6.
};

/// Of the large system, in order of rising noise. Ignores the model's own pilot length.
GRANTFREE_API std::vector<Transition> transitions(const Model& model);

enum class Parameter {
  pilot_length,
  power,     ///< A linear factor on every gain.
  activity,  ///< The mean over all devices; the groups' activities keep their ratios, up to 1.
  antennas,  ///< A correlated model keeps its first antennas, so it cannot gain any.
};

/// The model with one parameter changed.
GRANTFREE_API Model vary(const Model& model, Parameter parameter, double value);

struct Axis {
  Parameter parameter;
  Vector<double> values;  ///< Pilot lengths need not be whole.
};

/// Each matrix has a row for each value of the first axis and a column for each of the second.
struct PhaseDiagram {
  Matrix<double> amp_nmse, bayes_nmse;
  Matrix<bool> optimal;    ///< Whether AMP reaches the Bayes optimum.
  Matrix<bool> unique;     ///< Whether there is only one fixed point.
  Matrix<bool> converged;  ///< As in Prediction.
};

/// Of the large system. Takes up to 1e7 points.
GRANTFREE_API PhaseDiagram phase_diagram(const Model& model, const Axis& rows, const Axis& columns,
                                         Index threads = 1);

}  // namespace grantfree
