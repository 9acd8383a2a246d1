#pragma once

#include <sstream>
#include <stdexcept>

#include "grantfree/types.hpp"

namespace grantfree {

/// Throws std::invalid_argument with the parts as its message. Costs nothing while `holds`.
template <class... Parts>
void require(bool holds, const Parts&... parts) {
  if (holds) return;
  std::ostringstream message;
  (message << ... << parts);
  throw std::invalid_argument(message.str());
}

inline void require_count(const char* name, Index count, Index limit) {
  require(count >= 1, name, " is ", count, "; expected at least 1");
  require(count <= limit, name, " is ", count, "; the limit is ", limit);
}

}  // namespace grantfree
