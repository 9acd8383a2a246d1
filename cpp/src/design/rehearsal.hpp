#pragma once

#include "grantfree/model.hpp"
#include "grantfree/receiver_options.hpp"

namespace grantfree {

/// Each group's error rates in a short simulation, less one standard error.
struct Rehearsal {
  Eigen::ArrayXd missed_detection, false_alarm, wrong_choice;
};

/// By what factor the model could grow before enough slots took more than a few seconds.
double room_to_rehearse(const Model& model);

/// Runs a receiver on Gaussian pilots until it is clear how each rate compares with its target. A
/// rate without a target has a target of 1. The random numbers are the same in every call.
Rehearsal rehearse(const Model& model, const std::vector<Index>& active,
                   const ReceiverOptions& options, double missed_detection, double false_alarm,
                   double wrong_choice);

}  // namespace grantfree
