#pragma once

#include <string>
#include <vector>

#include "grantfree/types.hpp"

namespace grantfree {

/// The kernels that this processor can run: "baseline", then "avx2" and "avx512" where present.
GRANTFREE_API std::vector<std::string> instruction_sets();

/// The kernels that a new Receiver takes: the widest, or those named by GRANTFREE_ISA.
GRANTFREE_API std::string instruction_set();

}  // namespace grantfree
