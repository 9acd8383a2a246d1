#pragma once

#include "receiver/pilots/pilots.hpp"

// How alike the choices of one sender are.

namespace grantfree::receiver {

/// For each choice after the first, the largest correlation between its statistic and that of an
/// earlier one, when the sender is silent. The statistic is the sum over the paths of the matched
/// filter's energy times `weights`. Of very many choices, only the first are looked at.
Eigen::VectorXd choice_correlations(const Pilots& pilots, Id first, const Eigen::VectorXd& weights);

/// The largest of these over a sample of the senders, with each path weighted by its power. If
/// chance explains that, it is their median.
double kinship(const Pilots& pilots);

}  // namespace grantfree::receiver
