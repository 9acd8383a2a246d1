#pragma once

#include "grantfree/phases.hpp"

namespace grantfree {

const char* name_of(Parameter parameter);

/// The model's own value; 1 for the power.
double value_of(const Model& model, Parameter parameter);

/// The largest gain of a path times the mean diagonal of its covariance, over the noise variance.
double largest_snr(const Model& model);

}  // namespace grantfree
