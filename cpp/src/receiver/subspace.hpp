#pragma once

#include "receiver/prior.hpp"

namespace grantfree::receiver {

/// The problem of one group alone. With U an orthonormal basis of its modes, and L L^H the noise
/// plus the other groups' mean power within U, L^-1 U^H turns antennas into coordinates with unit
/// noise, and U L turns them back.
struct Subspace {
  Prior prior;
  Matrix<Complex> projection, embedding;  ///< L^-1 U^H and (U L)^T; empty if L is `scale` times I.
  double scale = 1;
};

std::vector<Subspace> split_by_group(const Prior& joint, Index pilot_length);

}  // namespace grantfree::receiver
