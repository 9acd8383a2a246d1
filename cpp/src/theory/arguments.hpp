#pragma once

#include <span>

#include "model/require.hpp"

namespace grantfree {

inline void require_within(const char* name, double value, double low, double high) {
  require(value >= low && value <= high, name, " is ", value, "; expected a number from ", low,
          " to ", high);
}

inline std::span<const double> span_of(const Vector<double>& values) {
  return {values.data(), static_cast<std::size_t>(values.size())};
}

}  // namespace grantfree
