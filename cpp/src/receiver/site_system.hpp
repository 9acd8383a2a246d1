#pragma once

#include <utility>

#include "receiver/estimator.hpp"

namespace grantfree::receiver {

/// The linear model of one layer when each device has a Gaussian "site" CN(mean, variance I): the
/// covariance K = noise I + F diag(variance) F^H, and the residual E = Y - F mean.
template <class Real>
class SiteSystem {
 public:
  /// Scratch that several systems may share. `pilots` holds the tile that a call is about.
  struct Workspace {
    Workspace(Index length, Index width)
        : pilots(tile_size, length),
          rows(tile_size, length),
          root(length, length),
          signals(width, length) {}
    Panel<Real> pilots, rows, root, signals;
  };

  SiteSystem(const Algebra<Real>& algebra, Workspace& workspace)
      : algebra_(algebra),
        work_(workspace),
        length_(workspace.signals.width()),
        width_(workspace.signals.height()),
        gram_(length_, length_),
        whitener_(length_, length_),
        residual_(width_, length_),
        filter_(algebra, width_, length_) {}

  /// Starts without sites, on the rows of `received` from `first`.
  void reset(const Panel<double>& received, Index first, double noise) {
    gram_.clear();
    residual_.matrix() =
        received.matrix().middleRows(first, width_).template cast<std::complex<Real>>();
    noise_ = noise;
    stale_ = true;
  }

  void set_noise(double noise) {
    noise_ = noise;
    stale_ = true;
  }

  /// Adds to the sites of the tile. `mean` may be absent.
  void add(Index count, const Real* variance, Rows<Real> mean = {}) {
    algebra_.mix({.rows = count,
                  .width = length_,
                  .a = work_.pilots,
                  .a_weight = variance,
                  .out = work_.rows});
    algebra_.multiply_in_parallel({length_, length_, count, work_.rows, Form::adjoint, work_.pilots,
                                   gram_, 1, true, kernels::Triangle::upper_c});
    if (mean.data) {
      algebra_.multiply(
          {width_, length_, count, mean, Form::transpose, work_.pilots, residual_, -1, true});
    }
    stale_ = true;
  }

  /// Writes f^H K^-1 f and the row f^H K^-1 E for each pilot f of the tile.
  void observe(Index count, Real* precision, Rows<Real> output) {
    refresh();
    whiten(count, work_.pilots, work_.rows);
    algebra_.mix({.rows = count, .width = length_, .a = work_.rows, .energy = precision});
    filter_.apply(count, work_.rows, output);
  }

  /// tr K^-1, for all antennas of the layer.
  double precision_trace() {
    refresh();
    return width_ * whitener_.flat().square().sum();
  }

  /// (K^-1 E)^H, in the workspace.
  const Panel<Real>& score() {
    refresh();
    algebra_.dots(
        {width_, length_, length_, filter_.signals(), Form::conjugate, whitener_, work_.signals});
    return work_.signals;
  }

  /// Writes K^-1.
  void invert(const Panel<Real>& inverse) {
    refresh();
    algebra_.dots({length_, length_, length_, whitener_, Form::conjugate, whitener_, inverse});
  }

  /// log CN(E; 0, K), up to a constant.
  double log_likelihood() {
    refresh();
    return 2 * width_ *
               whitener_.matrix().diagonal().real().template cast<double>().array().log().sum() -
           filter_.signals().flat().template cast<double>().square().sum();
  }

 private:
  void refresh() {
    if (!std::exchange(stale_, false)) return;
    algebra_.factorize(length_, gram_, noise_, work_.root, whitener_);
    whiten(width_, residual_, filter_.signals());
    filter_.prepare();
  }

  void whiten(Index count, Rows<Real> from, Rows<Real> to) const {
    algebra_.multiply_in_parallel({count, length_, length_, from, Form::plain, whitener_, to, 1,
                                   false, kernels::Triangle::upper_b});
  }

  const Algebra<Real>& algebra_;
  Workspace& work_;
  Index length_, width_;
  Real noise_ = 1;
  bool stale_ = true;
  /// Vectors are rows here, so these are conj(K - noise I) and V with conj(K)^-1 = V V^H.
  Panel<Real> gram_, whitener_;
  Panel<Real> residual_;
  MatchedFilter<Real> filter_;  ///< The whitened residual.
};

}  // namespace grantfree::receiver
