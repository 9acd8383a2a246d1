#pragma once

#include <numeric>
#include <vector>

#include "grantfree/types.hpp"

namespace grantfree {

/// Each path meets the same noise, so a device's modes are its antennas' modes times each share.
/// They are listed path by path.
inline Eigen::ArrayXd over_paths(const Eigen::ArrayXd& modes, const std::vector<double>& paths) {
  Eigen::ArrayXd all(modes.size() * std::ssize(paths));
  for (Index p = 0; const double share : paths) {
    all.segment(p++ * modes.size(), modes.size()) = share * modes;
  }
  return all;
}

inline double total_share(const std::vector<double>& paths) {
  return std::accumulate(paths.begin(), paths.end(), 0.0);
}

}  // namespace grantfree
