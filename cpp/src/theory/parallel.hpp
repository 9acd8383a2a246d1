#pragma once

#include <functional>

#include "grantfree/types.hpp"

namespace grantfree {

/// Calls job(0) to job(count - 1) on up to `threads` threads. The caller's Monitor follows them
/// all, and an exception from it or from a job stops them all.
void in_parallel(Index count, Index threads, const std::function<void(Index)>& job);

}  // namespace grantfree
