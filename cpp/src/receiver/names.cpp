#include <array>

#include "grantfree/detection.hpp"

namespace grantfree {

const char* name(Algorithm algorithm) {
  return std::array{"auto", "amp", "ep", "covariance_ml"}.at(static_cast<size_t>(algorithm));
}

const char* name(Status status) {
  return std::array{"converged",       "ambiguous",  "inconsistent",
                    "iteration_limit", "time_limit", "diverged"}
      .at(static_cast<size_t>(status));
}

}  // namespace grantfree
