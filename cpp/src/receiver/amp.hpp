#pragma once

#include <array>

#include "receiver/screen.hpp"

namespace grantfree::receiver {

/// Approximate message passing. With the effective noise S = noise I + G, it repeats
///
///     O += S^-1 (Y - F X - noise O)     X = E[s | X + S F^H O]     G = sum of Cov(s) / T
///
/// damping G, O and the inner X together. This class has the iteration, the damping and the sweep
/// over devices; subclasses have the algebra of S, a scalar or a matrix.
template <class Real>
class Amp : public Estimator {
 public:
  Outcome run(const Slot& slot, int max_iterations) final;

 protected:
  /// Devices whose channels lie in one subspace, and are handled in its `rank` coordinates.
  struct Family : Screen::Range {
    Family(Index first, Index count, Index rank, const Amp& amp);

    /// What a thread gathers in a sweep. After it, the first holds the total.
    struct Sums {
      Panel<Real> signal;      ///< rank x T: F X.
      Panel<Real> covariance;  ///< The posterior covariances: rank x rank, or nothing if isotropic.
      /// If isotropic, their mean diagonal.
      alignas(kernels::block_bytes) double variance = 0;
      double dormant_power = 0;
    };

    Index rank;
    MatchedFilter<Real> filter;  ///< O in the family's coordinates.
    std::vector<Sums> sums;
  };

  /// A thread's scratch for one tile of devices.
  struct Tile {
    Tile(Index rank) : z(tile_size, rank), rows(tile_size, rank), variances(tile_size, rank) {}

    using Scalars = std::array<Real, tile_size>;
    std::span<const Id> devices;
    Panel<Real> z, rows, variances;
    Scalars gain{}, log_odds{}, llr{}, probability{}, whitened_variance{}, whitened_energy{};
    /// The devices that are kept in X: their place in the tile, number and probability.
    Index kept = 0;
    std::array<Id, tile_size> kept_place{}, kept_device{};
    Scalars kept_probability{};
  };

  Amp(const Context& context, Index widest_rank);

  /// Forgets the last slot.
  virtual void restart() {}
  /// Subtracts each family's signal from `residual`.
  virtual void subtract_signals(const Panel<Real>& residual) = 0;
  /// Moves S towards what the families' sums give, and returns their relative distance. Sets the
  /// families' visibility and `precision_trace_`. The denoisers may be for an S that is off by
  /// `slack`.
  virtual double update_noise(double noise, double keep, double slack) = 0;
  /// step = S^-1 residual
  virtual void whiten(const Panel<Real>& residual, const Panel<Real>& step) = 0;
  /// Writes the families' filters from `score`.
  virtual void project(const Panel<Real>& score) = 0;
  /// From tile.z = F^H O, writes `mean_` and the tile's llr and whitened moments.
  virtual void denoise(Index family, Tile& tile) = 0;
  /// E[h | active] of the kept devices, in the family's coordinates.
  virtual Rows<Real> kept_means(const Tile& tile) const = 0;
  /// Adds the posterior covariances of the kept devices to `sums`.
  virtual void tally(Index family, Tile& tile, typename Family::Sums& sums) = 0;
  virtual void finish() {}

  Algebra<Real> algebra_;
  std::vector<Family> families_;
  Panel<Real> mean_, centre_;   ///< Per device: E[h | active], and the damped X.
  double precision_trace_ = 0;  ///< tr S^-1

 private:
  void start(const Slot& slot);
  void form_residual(double noise);
  void sweep(Real keep);
  void visit(Index family, Tile& tile, typename Family::Sums& sums, Real keep);

  Screen screen_;
  std::vector<Real> weight_;  ///< The probability of devices that are in X, and zero for others.
  /// The whitened energy of a device's plausible mean, which fades no faster than the damped X.
  std::vector<Real> presence_;
  Panel<Real> received_, score_, residual_, previous_, step_;  ///< antennas x T; score_ is O.
  std::vector<Tile> tiles_;
};

std::unique_ptr<Estimator> make_isotropic_amp(const Context& context);
std::unique_ptr<Estimator> make_correlated_amp(const Context& context);

}  // namespace grantfree::receiver
