#pragma once

#include "grantfree/prediction.hpp"
#include "theory/gain_rule.hpp"

namespace grantfree {

/// Merges a group's loads and their scatter into one law, for the error rates.
SnrLaw snr_law(const std::vector<Load>& loads, const Vector<double>& multiplicity,
               const GainRule& gains);

}  // namespace grantfree
