#pragma once

#include <vector>

#include "grantfree/types.hpp"

namespace grantfree::pilots {

/// The pilots exp(-2 pi i rows[t] n / devices) / sqrt(T), which need no matrix.
struct Fourier {
  std::vector<Index> rows;  ///< T distinct numbers from 0 to devices - 1.
  Index devices = 0;
};

}  // namespace grantfree::pilots
