#include <cmath>
#include <utility>

#include "numerics/eigensolver.hpp"
#include "receiver/channels/denoiser.hpp"

namespace grantfree::receiver {
namespace {

/// A group's modes against the effective noise S. With its covariance A A^H, a channel is A d. With
/// A^H S^-1 A = Q diag(precision) Q^H, the entries of Q^H d are independent given activity. Nothing
/// is divided by a mode's strength.
template <class Real>
struct NoiseModes {
  using Scalar = std::complex<Real>;

  NoiseModes(const Matrix<Complex>& factor, Index rank, Index antennas)
      : adjoint(rank, antennas),
        transpose(rank, antennas),
        basis(rank, antennas),
        scratch(rank, antennas),
        square(rank, rank),
        analysis(rank, rank),
        synthesis(rank, rank),
        precision(1, rank),
        rounded_basis(rank, antennas),
        values(rank),
        solver(rank),
        first_solver(rank),
        first_gram(Matrix<Complex>::Constant(rank, rank, NAN)) {
    adjoint.matrix() = factor.adjoint();
    transpose.matrix() = factor.transpose().cast<Scalar>();
  }

  /// Follows a new S^-1 = V V^H, to within `slack`.
  void update(const Algebra<double>& algebra, const Panel<double>& whitener, double slack) {
    if (slack == 0 || !reuse(algebra, whitener, slack)) find(algebra, whitener);
    for (Index i = 0; i < values.size(); ++i) precision[0][i] = Scalar(values[i], values[i]);
    analysis.matrix() = synthesis.matrix().adjoint() * values.cast<Real>().asDiagonal();
  }

  Panel<double> adjoint;                 ///< A^H
  Panel<Real> transpose;                 ///< A^T
  Panel<double> basis, scratch, square;  ///< The first is Q^H A^H.
  Panel<Real> analysis, synthesis;       ///< conj(Q) diag(precision), and Q^T
  Panel<Real> precision, rounded_basis;
  Eigen::VectorXd values;  ///< The precisions.
  /// A run's first eigenproblem is that of the prior, so the next slot's is usually the same.
  Eigensolver solver, first_solver;
  Matrix<Complex> first_gram;
  bool starting = true;

 private:
  /// Writes the conjugate of rows S^-1 rows^H to `square`.
  void form_gram(const Algebra<double>& algebra, const Panel<double>& rows,
                 const Panel<double>& whitener) const {
    algebra.multiply({.a = rows, .b = whitener, .c = scratch, .triangle = Triangle::upper_b});
    algebra.dots({.a = scratch, .b = scratch, .c = square});
  }

  /// Takes the precisions along the old Q, and says whether the correlation that this ignores is
  /// within `slack`. That costs slack^2 of the noise, and saves most eigenproblems.
  bool reuse(const Algebra<double>& algebra, const Panel<double>& whitener, double slack) {
    form_gram(algebra, basis, whitener);
    const auto gram = square.matrix();
    values = gram.diagonal().real();
    double correlation = 0;
    for (Index i = 1; i < gram.rows(); ++i) {
      const auto squares = gram.row(i).head(i).cwiseAbs2().transpose();
      correlation += 2 * (squares.array() / values.head(i).array()).sum() / values[i];
    }
    return correlation <= slack * slack * gram.rows();
  }

  void find(const Algebra<double>& algebra, const Panel<double>& whitener) {
    form_gram(algebra, adjoint, whitener);
    const bool first = std::exchange(starting, false);
    Eigensolver& used = first ? first_solver : solver;
    if (!first || square.matrix() != first_gram) used.compute(square.matrix());
    if (first) first_gram = square.matrix();
    values = used.values().cwiseMax(0.0);
    square.matrix() = used.vectors().transpose();
    synthesis.matrix() = square.matrix().conjugate().template cast<Scalar>();
    algebra.multiply({.a = square, .b = adjoint, .c = basis});
    rounded_basis.matrix() = basis.matrix().template cast<Scalar>();
  }
};

/// The effective noise is a matrix. Means are stored as d, since Q changes, while the sums and the
/// tiles are in the coordinates Q^H d.
template <class Real>
class CorrelatedDenoiser final : public Denoiser<Real> {
  using Denoiser<Real>::groups_, Denoiser<Real>::precision_trace_;
  using Scalar = std::complex<Real>;

 public:
  CorrelatedDenoiser(const Context& context, const ChannelPrior& prior, Index widest_rank)
      : algebra_(context.algebra<Real>()),
        exact_(context.algebra<double>()),
        length_(context.pilots.length()),
        noise_(prior.antennas, prior.antennas),
        fresh_(prior.antennas, prior.antennas),
        root_(prior.antennas, prior.antennas),
        whitener_(prior.antennas, prior.antennas),
        rounded_whitener_(prior.antennas, prior.antennas),
        whitened_(prior.antennas, length_),
        coordinates_(prior.gain.size(), widest_rank) {
    for (const GroupChannels& group : prior.groups) {
      groups_.push_back({group, prior.rank(group)});
      modes_.emplace_back(prior.factor(group), prior.rank(group), prior.antennas);
    }
  }

  GroupSums<Real> make_sums(Index g) const override {
    const Index rank = groups_[g].rank;
    return {{rank, length_}, {rank, rank}};
  }

  const Panel<Real>& start(Posterior&) override {
    noise_.clear();
    for (auto& modes : modes_) {
      modes.basis.flat() = modes.adjoint.flat();
      modes.starting = true;
    }
    return coordinates_;
  }

  void finish(const ChannelPrior& prior, Posterior& result) override {
    const auto& channels = std::get<Panel<Real>>(result.channels);
    result.variance.setZero();
    result.snr.setZero();
    for (size_t g = 0; g < groups_.size(); ++g) {
      const auto& group = groups_[g];
      for (Index n = group.first; n < group.end(); n += tile_size) {
        const Index count = std::min(tile_size, group.end() - n);
        algebra_.multiply({.a = coordinates_.slice(n, count).left(group.rank),
                           .b = modes_[g].transpose,
                           .c = channels.slice(n, count)});
      }
      const auto gain = group.of(prior.gain).array();
      for (Index i = 0; i < group.rank; ++i) {
        const double power = prior.antenna_power(modes_[g].basis.matrix().row(i));
        group.of(result.variance).array() += power * gain / (1 + modes_[g].values[i] * gain);
      }
      if (result.snr.size() == 0) continue;
      result.snr.block(group.first, 0, group.count, group.rank).noalias() =
          group.of(prior.gain).lazyProduct(modes_[g].values.transpose());
    }
  }

  double update_noise(std::span<const GroupSums<Real>> sums, double noise, double keep,
                      double slack) override {
    fresh_.clear();
    for (size_t g = 0; g < groups_.size(); ++g) {
      const auto& modes = modes_[g];
      modes.square.matrix() = sums[g].covariance.matrix().conjugate().template cast<Complex>();
      modes.square.matrix().diagonal().array() += sums[g].dormant_power;
      exact_.multiply({.a = modes.square, .b = modes.basis, .c = modes.scratch});
      exact_.multiply({.a = modes.basis,
                       .form = Form::adjoint,
                       .b = modes.scratch,
                       .c = fresh_,
                       .scale = 1.0 / length_,
                       .add = true,
                       .triangle = Triangle::upper_c});
    }
    noise_.flat() = (1 - keep) * fresh_.flat() + keep * noise_.flat();

    exact_.factorize({.gram = noise_, .shift = noise, .root = root_, .inverse = whitener_});
    rounded_whitener_.matrix() = whitener_.matrix().cast<Scalar>();
    precision_trace_ = whitener_.flat().square().sum();
    double change = 0;
    for (size_t g = 0; g < groups_.size(); ++g) {
      modes_[g].update(exact_, whitener_, slack);
      groups_[g].peak_precision = modes_[g].values.maxCoeff();
      const double before = std::exchange(groups_[g].visibility, modes_[g].values.sum());
      change = std::max(change, std::abs(before / groups_[g].visibility - 1) / (1 - keep));
    }
    return change;
  }

  void whiten(const Panel<Real>& residual, const Panel<Real>& step) override {
    algebra_.multiply_in_parallel({.a = rounded_whitener_,
                                   .form = Form::adjoint,
                                   .b = residual,
                                   .c = whitened_,
                                   .triangle = Triangle::upper_a});
    algebra_.multiply_in_parallel(
        {.a = rounded_whitener_, .b = whitened_, .c = step, .triangle = Triangle::upper_a});
  }

  void project(Index g, const Panel<Real>& score, const Panel<Real>& projected) override {
    algebra_.multiply({.a = modes_[g].rounded_basis, .b = score, .c = projected});
  }

  void subtract(Index g, const Panel<Real>& signal, const Panel<Real>& residual) override {
    algebra_.multiply({.a = modes_[g].rounded_basis,
                       .form = Form::adjoint,
                       .b = signal,
                       .c = residual,
                       .scale = -1,
                       .add = true});
  }

  void denoise(Index g, const ChannelPrior& prior, const Panel<Real>& centre,
               Tile<Real>& tile) override {
    const auto& modes = modes_[g];
    const Index count = std::ssize(tile.devices), rank = groups_[g].rank;
    prior.gather(tile.devices, tile.gain);
    algebra_.multiply({.a = centre.pick(tile.centred.devices()).left(rank),
                       .b = modes.analysis,
                       .c = tile.z.pick(tile.centred.places()).left(rank),
                       .add = true});
    algebra_.mode_evidence({.gain = tile.gain.data(),
                            .precision = modes.precision.flat().data(),
                            .z = tile.z.top(count).left(rank),
                            .variance = tile.variances.top(count).left(rank),
                            .llr = tile.llr.data(),
                            .whitened_variance = tile.whitened_variance.data(),
                            .whitened_energy = tile.whitened_energy.data()});
  }

  void store(Index g, const Panel<Real>& z, const Picked<Real>& some,
             const Panel<Real>& mean) const override {
    const Index rank = groups_[g].rank;
    algebra_.multiply({.a = z.pick(some.places()).left(rank),
                       .b = modes_[g].synthesis,
                       .c = mean.pick(some.devices()).left(rank)});
  }

  /// Adds the conjugate of p diag(variance) + p (1 - p) mean mean^H.
  void tally(Index g, Tile<Real>& tile, GroupSums<Real>& sums) override {
    const Index rank = groups_[g].rank;
    PerTile<Real> doubt;
    for (Index k = 0; k < tile.kept.count; ++k) {
      const Real p = tile.kept.weights[k];
      const Scalar* variance = tile.variances[tile.kept.places()[k]];
      for (Index i = 0; i < rank; ++i) sums.covariance[i][i] += p * variance[i].real();
      doubt[k] = p * (1 - p);
    }
    const Rows<Real> means = tile.z.pick(tile.kept.places()).left(rank),
                     weighted = tile.rows.top(tile.kept.count).left(rank);
    algebra_.mix({.a = means, .a_weight = doubt.data(), .out = weighted});
    algebra_.multiply(
        {.a = weighted, .form = Form::adjoint, .b = means, .c = sums.covariance, .add = true});
  }

  void tally_outer(const Rows<Real>& rows, Real sign, GroupSums<Real>& sums) const override {
    algebra_.multiply({.a = rows,
                       .form = Form::adjoint,
                       .b = rows,
                       .c = sums.covariance,
                       .scale = sign,
                       .add = true});
  }

 private:
  Algebra<Real> algebra_;
  Algebra<double> exact_;
  Index length_;
  std::vector<NoiseModes<Real>> modes_;
  Panel<double> noise_, fresh_;    ///< S less the thermal noise, and its next value.
  Panel<double> root_, whitener_;  ///< S^-1 = V V^H for the whitener V.
  Panel<Real> rounded_whitener_, whitened_, coordinates_;
};

}  // namespace

template <class Real>
std::unique_ptr<Denoiser<Real>> correlated_denoiser(const Context& context,
                                                    const ChannelPrior& prior) {
  Index widest = 0;
  for (const GroupChannels& group : prior.groups) widest = std::max(widest, prior.rank(group));
  return std::make_unique<CorrelatedDenoiser<Real>>(context, prior, widest);
}

template std::unique_ptr<Denoiser<float>> correlated_denoiser(const Context&, const ChannelPrior&);
template std::unique_ptr<Denoiser<double>> correlated_denoiser(const Context&, const ChannelPrior&);

}  // namespace grantfree::receiver
