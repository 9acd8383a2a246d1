#pragma once

#include <memory>

#include "receiver/posterior.hpp"
#include "receiver/slot.hpp"

namespace grantfree::receiver {

/// Devices that are processed together, and their coordinates. For one group alone, with U an
/// orthonormal basis of its modes and L L^H the noise plus the other groups' mean power within U,
/// L^-1 U^H turns antennas into coordinates with unit noise, and U L turns them back.
struct Subspace {
  Prior prior;
  Index first_group = 0, first_device = 0;
  Matrix<Complex> projection{},
      embedding{};  ///< L^-1 U^H and (U L)^T; empty if L is `scale` times I.
  double scale = 1;
  double gain_unit = 1;  ///< The power per antenna of a channel that has a gain of 1 here.
};

std::vector<Subspace> split_by_group(const Prior& joint, Index pilot_length);

/// That prior, on few coordinates if it has many more antennas than the pilots have symbols.
Prior compressed(Prior prior, Index pilot_length);

/// Takes slots into a subspace, and channels back to the antennas and the caller's units.
class SubspaceMap {
 public:
  SubspaceMap(const Context& context, const Subspace& subspace, Index coordinates);

  /// Null if the subspace is the antennas as they are.
  const Slot* project(const Slot& slot);
  /// Writes a device's E[h | active] over the antennas, times `scale`.
  template <class Real>
  void embed(const Posterior& posterior, Id device, double scale, std::complex<Real>* row);

  Index antennas() const { return antennas_; }
  double scale() const { return scale_; }
  double gain_unit() const { return gain_unit_; }

 private:
  /// With Y^T = Q U for an orthonormal Q, the T x T factor U stands for the block, and Q^T turns
  /// channels back.
  void compress(const Slot& slot);

  const Context& context_;
  std::shared_ptr<const Network> network_;
  Index antennas_;
  double scale_, gain_unit_;
  kernels::EitherPanel embedding_, channel_;   ///< As precise as the pilots.
  Panel<double> projection_, inverse_, span_;  ///< The last two are U^-1 and Q.
  std::unique_ptr<Slot> projected_;
};

}  // namespace grantfree::receiver
