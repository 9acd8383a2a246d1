#pragma once

#include <memory>

#include "receiver/posterior.hpp"

namespace grantfree::receiver {

/// Some devices of a tile: their places in it, their numbers, and a weight for each.
template <class Real>
struct Picked {
  /// Has no branch, since none could be predicted.
  void add_if(bool wanted, Index place, Id device, Real weight) {
    places_[count] = Id(place);
    devices_[count] = device;
    weights[count] = weight;
    count += wanted;
  }
  DeviceList places() const { return DeviceList(places_).first(count); }
  DeviceList devices() const { return DeviceList(devices_).first(count); }

  Index count = 0;
  PerTile<Real> weights;

 private:
  PerTile<Id> places_, devices_;
};

/// A thread's scratch for one tile of devices, in their group's coordinates.
template <class Real>
struct Tile {
  explicit Tile(Index rank)
      : z(tile_size, rank), rows(tile_size, rank), variances(tile_size, rank) {
    weight.fill(1);
    scale.fill(1);
  }

  Moments<Real> moments(Index i) const { return {whitened_energy[i], whitened_variance[i]}; }

  DeviceList devices;
  Panel<Real> z, rows, variances;
  PerTile<Real> scale;  ///< After denoising, E[h | active] is this times z.
  PerTile<Real> gain{}, energy{}, llr{}, whitened_variance{}, whitened_energy{};
  PerTile<Real> probability{}, tempered_llr{},
      plausibility{};    ///< The last follows from the second.
  PerTile<Real> weight;  ///< That a column is in use if its sender is active.
  Picked<Real> centred;  ///< Those that were in the estimate. The others' centres count as zero.
  Picked<Real> dormant;  ///< Those others.
  Picked<Real> kept;     ///< Those that stay in it, with their probabilities.
};

/// What a sweep gathers from the devices of a group.
template <class Real>
struct GroupSums {
  void clear() {
    signal.clear();
    covariance.clear();
    variance = dormant_power = 0;
  }

  Panel<Real> signal;      ///< rank x T: F X.
  Panel<Real> covariance;  ///< The posterior covariances: rank x rank, or nothing if isotropic.
  /// If isotropic, their mean diagonal. The alignment keeps threads off each other's cache lines.
  alignas(kernels::block_bytes) double variance = 0;
  double dormant_power = 0;  ///< Of the devices that count as noise.
};

/// The channel prior as AMP uses it: all devices see the same effective noise S, a scalar or a
/// matrix over the antennas, and this has the algebra of S. Calls are per tile or per sweep.
template <class Real>
class Denoiser {
 public:
  /// Devices whose channels lie in one subspace, and are handled in its `rank` coordinates. An
  /// isotropic model is a single such group.
  struct GroupBasis : DeviceSpan {
    Index rank;
    Index modes = rank;         ///< More than that if the block was compressed.
    double peak_precision = 0;  ///< Of its best coordinate.
    double visibility = 0;      ///< The whitened power of a channel of unit gain: tr C S^-1.
  };

  virtual ~Denoiser() = default;

  const std::vector<GroupBasis>& groups() const { return groups_; }
  /// tr S^-1
  double precision_trace() const { return precision_trace_; }
  virtual GroupSums<Real> make_sums(Index group) const = 0;

  /// Forgets the last slot. Returns where E[h | active] will be, in each group's coordinates.
  virtual const Panel<Real>& start(Posterior& result) = 0;
  /// Writes the channels and the SNRs.
  virtual void finish(const ChannelPrior& prior, Posterior& result) = 0;

  /// Moves S towards `noise` I plus what the sums give, and returns their relative distance. Later
  /// tiles may be denoised for an S that is off by `slack`.
  virtual double update_noise(std::span<const GroupSums<Real>> sums, double noise, double keep,
                              double slack) = 0;
  /// Denoises for this white noise until then. Only an isotropic model can.
  virtual void assume_noise(double) {}
  /// step = S^-1 residual
  virtual void whiten(const Panel<Real>& residual, const Panel<Real>& step) = 0;
  /// From the antennas to the group's coordinates, and back.
  virtual void project(Index group, const Panel<Real>& score, const Panel<Real>& projected) = 0;
  virtual void subtract(Index group, const Panel<Real>& signal, const Panel<Real>& residual) = 0;

  /// Observes centre + S tile.z. Turns tile.z into the means, in the coordinates of the sums, and
  /// writes the tile's llr and whitened moments.
  virtual void denoise(Index group, const ChannelPrior& prior, const Panel<Real>& centre,
                       Tile<Real>& tile) = 0;
  /// Writes E[h | active] of some devices to their rows of `mean`. Their weights are their scales.
  virtual void store(Index group, const Panel<Real>& z, const Picked<Real>& some,
                     const Panel<Real>& mean) const = 0;
  /// Adds the posterior covariances of the kept devices to `sums`.
  virtual void tally(Index group, Tile<Real>& tile, GroupSums<Real>& sums) = 0;
  /// Adds `sign` times the outer products of these rows, which are in the coordinates of the sums.
  virtual void tally_outer(const Rows<Real>& rows, Real sign, GroupSums<Real>& sums) const = 0;

 protected:
  std::vector<GroupBasis> groups_;
  double precision_trace_ = 0;
};

template <class Real>
std::unique_ptr<Denoiser<Real>> isotropic_denoiser(const Context& context,
                                                   const ChannelPrior& prior);
template <class Real>
std::unique_ptr<Denoiser<Real>> correlated_denoiser(const Context& context,
                                                    const ChannelPrior& prior);

}  // namespace grantfree::receiver
