#pragma once

#include <utility>

#include "receiver/devices.hpp"

namespace grantfree::receiver {

/// The linear model of one layer when each device has a Gaussian "site" CN(mean, variance I): the
/// covariance K = noise I + F diag(variance) F^H, and the residual E = Y - F mean.
template <class Real>
class LayerSystem {
 public:
  /// Scratch that systems of up to `width` antennas may share. `pilots` holds the tile that a call
  /// is about.
  struct alignas(kernels::block_bytes) Workspace {
    Workspace(Index length, Index width)
        : pilots(tile_size, length),
          rows(tile_size, length),
          root(length, length),
          signals(width, length) {}
    Panel<Real> pilots, rows, root, signals;
    double multiplications = 0;  ///< Counts the work of all systems.
  };

  /// The layer may have `omitted` more antennas than `width`, which hold zeros.
  LayerSystem(const Algebra<Real>& algebra, Workspace& workspace, Index width, Index omitted = 0)
      : algebra_(algebra),
        work_(workspace),
        length_(workspace.signals.width()),
        width_(width),
        modes_(width + omitted),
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
    stale_ = stale_ || noise_ != Real(noise);
    noise_ = noise;
  }

  /// Adds to the sites of the tile. `mean` may be absent.
  void add(Index count, const Real* variance, const Rows<Real>& mean = {}) {
    const Rows<Real> pilots = work_.pilots.top(count), weighted = work_.rows.top(count);
    algebra_.mix({.a = pilots, .a_weight = variance, .out = weighted});
    algebra_.multiply_in_parallel({.a = weighted,
                                   .form = Form::adjoint,
                                   .b = pilots,
                                   .c = gram_,
                                   .add = true,
                                   .triangle = Triangle::upper_c});
    work_.multiplications += count * tuning::work::site(length_, width_);
    if (mean.data) {
      algebra_.multiply({.a = mean,
                         .form = Form::transpose,
                         .b = pilots,
                         .c = residual_,
                         .scale = -1,
                         .add = true});
    }
    stale_ = true;
  }

  /// Writes f^H K^-1 f and the row f^H K^-1 E for each pilot f of the tile.
  void observe(Index count, Real* precision, const Rows<Real>& output) {
    observe(work_.pilots.top(count), work_.rows.top(count), precision, output);
  }
  /// The same for any pilots. The Gram matrix of the `whitened` rows is F^H K^-1 F.
  void observe(const Rows<Real>& pilots, const Rows<Real>& whitened, Real* precision,
               const Rows<Real>& output) {
    refresh();
    whiten(pilots, whitened);
    algebra_.mix({.a = whitened, .energy = precision});
    filter_.apply(whitened, output);
    work_.multiplications += pilots.height * tuning::work::site(length_, width_);
  }

  /// Writes K^-1 f for each pilot f of the tile.
  void filters(Index count, const Panel<Real>& out) {
    refresh();
    whiten(work_.pilots.top(count), work_.rows.top(count));
    algebra_.dots({.a = work_.rows.top(count), .b = whitener_, .c = out.top(count)});
    out.matrix().topRows(count) = out.matrix().topRows(count).conjugate();
  }

  /// tr K^-1, for all antennas of the layer.
  double precision_trace() {
    refresh();
    return modes_ * whitener_.flat().square().sum();
  }

  /// (K^-1 E)^H, in the workspace.
  auto score() {
    refresh();
    algebra_.dots({.a = filter_.signals(), .b = whitener_, .c = work_.signals.top(width_)});
    return work_.signals.matrix().topRows(width_);
  }
  /// |K^-1 E|^2
  double score_energy() {
    score();
    return work_.signals.flat(width_).square().sum();
  }

  /// Writes K^-1.
  void invert(const Panel<Real>& inverse) {
    refresh();
    // Block by block, which keeps the rows in the cache and skips their leading zeros.
    constexpr Index block = 64;
    for (Index i = 0; i < length_; i += block) {
      for (Index j = i; j < length_; j += block) {
        const Index rows = std::min(block, length_ - i), columns = std::min(block, length_ - j);
        algebra_.dots({.a = whitener_.slice(i, rows).from(j),
                       .b = whitener_.slice(j, columns).from(j),
                       .c = inverse.slice(i, rows).from(j).left(columns)});
        if (j > i) {
          inverse.matrix().block(j, i, columns, rows) =
              inverse.matrix().block(i, j, rows, columns).adjoint();
        }
      }
    }
  }

  /// log CN(E; 0, K), up to a constant.
  double log_likelihood() {
    refresh();
    return 2 * modes_ *
               whitener_.matrix().diagonal().real().template cast<double>().array().log().sum() -
           filter_.signals().flat().template cast<double>().square().sum();
  }

  /// Factorises K if it has changed. Every method that needs the factor does so itself.
  void refresh() {
    if (!std::exchange(stale_, false)) return;
    algebra_.factorize({.gram = gram_, .shift = noise_, .root = work_.root, .inverse = whitener_});
    whiten(residual_, filter_.signals());
    filter_.prepare();
    work_.multiplications += tuning::work::factor(length_, width_);
  }

 private:
  void whiten(const Rows<Real>& from, const Rows<Real>& to) const {
    algebra_.multiply_in_parallel(
        {.a = from, .b = whitener_, .c = to, .triangle = Triangle::upper_b});
  }

  const Algebra<Real>& algebra_;
  Workspace& work_;
  Index length_, width_, modes_;
  Real noise_ = 1;
  bool stale_ = true;
  /// Vectors are rows here, so these are conj(K - noise I) and V with conj(K)^-1 = V V^H.
  Panel<Real> gram_, whitener_;
  Panel<Real> residual_;
  MatchedFilter<Real> filter_;  ///< The whitened residual.
};

}  // namespace grantfree::receiver
