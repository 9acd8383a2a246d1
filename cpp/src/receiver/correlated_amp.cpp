#include <cmath>
#include <utility>

#include "model/eigensolver.hpp"
#include "receiver/amp.hpp"

namespace grantfree::receiver {
namespace {

/// Each group is a family. With its covariance A A^H, a channel is A d, and `mean_` holds d. With
/// A^H S^-1 A = Q diag(precision) Q^H, the entries of Q^H d are independent given activity, so the
/// denoiser and the sums work in those coordinates. Nothing is divided by a mode's strength.
template <class Real>
class CorrelatedAmp final : public Amp<Real> {
  using Base = Amp<Real>;
  using Base::algebra_, Base::families_, Base::context_, Base::mean_;
  using Scalar = std::complex<Real>;

  struct Modes {
    Modes(const Matrix<Complex>& factor, Index rank, Index antennas)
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
          solver(rank) {
      adjoint.matrix() = factor.adjoint();
      transpose.matrix() = factor.transpose().cast<Scalar>();
    }

    Panel<double> adjoint;                 ///< A^H
    Panel<Real> transpose;                 ///< A^T
    Panel<double> basis, scratch, square;  ///< The first is Q^H A^H.
    Panel<Real> analysis, synthesis;       ///< conj(Q) diag(precision), and Q^T
    Panel<Real> precision, rounded_basis;
    Eigen::VectorXd values;  ///< The precisions.
    Eigensolver solver;
  };

 public:
  CorrelatedAmp(const Context& context, Index widest_rank)
      : Base(context, widest_rank),
        exact_(context.variant, context.team),
        antennas_(context.prior.antennas),
        noise_(antennas_, antennas_),
        fresh_(antennas_, antennas_),
        root_(antennas_, antennas_),
        whitener_(antennas_, antennas_),
        rounded_whitener_(antennas_, antennas_),
        whitened_(antennas_, context.pilots.length()),
        channels_(context.prior.devices(), antennas_) {
    for (const Population& group : context.prior.groups) {
      const Index rank = context.prior.rank(group);
      families_.emplace_back(group.first, group.count, rank, *this);
      modes_.emplace_back(context.prior.factor(group), rank, antennas_);
    }
  }

  ConstMatrixRef channels() const override { return channels_.matrix(); }

  void mode_snr(Index n, double* snr) override {
    const Eigen::VectorXd& precision = modes_[context_.prior.group_of[n]].values;
    for (Index i = 0; i < antennas_; ++i) {
      snr[i] = i < precision.size() ? context_.prior.gain[n] * precision[i] : 0;
    }
  }

 private:
  void restart() override {
    noise_.clear();
    for (const Modes& modes : modes_) modes.basis.flat() = modes.adjoint.flat();
  }

  void subtract_signals(const Panel<Real>& residual) override {
    for (size_t f = 0; f < families_.size(); ++f) {
      algebra_.multiply({antennas_, residual.width(), families_[f].rank, modes_[f].rounded_basis,
                         Form::adjoint, families_[f].sums[0].signal, residual, -1, true});
    }
  }

  double update_noise(double noise, double keep, double slack) override {
    const double length = context_.pilots.length();
    double change = 0;
    fresh_.clear();
    for (size_t f = 0; f < families_.size(); ++f) {
      const auto& total = families_[f].sums[0];
      const Modes& modes = modes_[f];
      const Index rank = families_[f].rank;
      modes.square.matrix() = total.covariance.matrix().conjugate().template cast<Complex>();
      modes.square.matrix().diagonal().array() += total.dormant_power;
      exact_.multiply(
          {rank, antennas_, rank, modes.square, Form::plain, modes.basis, modes.scratch});
      exact_.multiply({antennas_, antennas_, rank, modes.basis, Form::adjoint, modes.scratch,
                       fresh_, 1 / length, true, kernels::Triangle::upper_c});
    }
    noise_.flat() = (1 - keep) * fresh_.flat() + keep * noise_.flat();

    // S^-1 = V V^H
    exact_.factorize(antennas_, noise_, noise, root_, whitener_);
    rounded_whitener_.matrix() = whitener_.matrix().cast<Scalar>();
    this->precision_trace_ = whitener_.flat().square().sum();
    for (size_t f = 0; f < families_.size(); ++f) {
      Modes& modes = modes_[f];
      if (slack == 0 || !reuse_modes(modes, slack)) find_modes(modes);
      for (Index i = 0; i < modes.values.size(); ++i) {
        modes.precision[0][i] = Scalar(modes.values[i], modes.values[i]);
      }
      modes.analysis.matrix() =
          modes.synthesis.matrix().adjoint() * modes.values.template cast<Real>().asDiagonal();
      const double before = std::exchange(families_[f].visibility, modes.values.sum());
      change = std::max(change, std::abs(before / families_[f].visibility - 1) / (1 - keep));
    }
    return change;
  }

  /// Writes the conjugate of rows S^-1 rows^H to modes.square.
  void form_gram(const Panel<double>& rows, const Modes& modes) const {
    const Index rank = rows.height();
    exact_.multiply({rank, antennas_, antennas_, rows, Form::plain, whitener_, modes.scratch, 1,
                     false, kernels::Triangle::upper_b});
    exact_.dots(
        {rank, rank, antennas_, modes.scratch, Form::conjugate, modes.scratch, modes.square});
  }

  /// Takes the precisions along the old Q, and says whether the correlation that this ignores is
  /// within `slack`. That costs slack^2 of the noise, and saves most eigenproblems.
  bool reuse_modes(Modes& modes, double slack) const {
    form_gram(modes.basis, modes);
    const auto gram = modes.square.matrix();
    modes.values = gram.diagonal().real();
    double correlation = 0;
    for (Index i = 1; i < gram.rows(); ++i) {
      correlation +=
          2 *
          (gram.row(i).head(i).cwiseAbs2().transpose().array() / modes.values.head(i).array())
              .sum() /
          modes.values[i];
    }
    return correlation <= slack * slack * gram.rows();
  }

  void find_modes(Modes& modes) const {
    const Index rank = modes.square.height();
    form_gram(modes.adjoint, modes);
    modes.solver.compute(modes.square.matrix());
    modes.values = modes.solver.values().cwiseMax(0.0);
    modes.square.matrix() = modes.solver.vectors().transpose();
    modes.synthesis.matrix() = modes.square.matrix().conjugate().template cast<Scalar>();
    exact_.multiply({rank, antennas_, rank, modes.square, Form::plain, modes.adjoint, modes.basis});
    modes.rounded_basis.matrix() = modes.basis.matrix().template cast<Scalar>();
  }

  void whiten(const Panel<Real>& residual, const Panel<Real>& step) override {
    const Index length = residual.width();
    algebra_.multiply_in_parallel(
        {antennas_, length, antennas_, rounded_whitener_, Form::adjoint, residual, whitened_});
    algebra_.multiply_in_parallel(
        {antennas_, length, antennas_, rounded_whitener_, Form::plain, whitened_, step});
  }

  void project(const Panel<Real>& score) override {
    for (size_t f = 0; f < families_.size(); ++f) {
      algebra_.multiply({families_[f].rank, score.width(), antennas_, modes_[f].rounded_basis,
                         Form::plain, score, families_[f].filter.signals()});
    }
  }

  void denoise(Index f, typename Base::Tile& tile) override {
    const Modes& modes = modes_[f];
    const Id* devices = tile.devices.data();
    const Index count = std::ssize(tile.devices), rank = families_[f].rank;
    algebra_.multiply({count, rank, rank, this->centre_.pick(devices), Form::plain, modes.analysis,
                       tile.z, 1, true});
    algebra_.mode_evidence({count, rank, tile.gain.data(), modes.precision.flat().data(), tile.z,
                            tile.variances, tile.llr.data(), tile.whitened_variance.data(),
                            tile.whitened_energy.data()});
    algebra_.multiply(
        {count, rank, rank, tile.z, Form::plain, modes.synthesis, mean_.pick(devices)});
  }

  Rows<Real> kept_means(const typename Base::Tile& tile) const override {
    return tile.z.pick(tile.kept_place.data());
  }

  /// Adds the conjugate of p diag(variance) + p (1 - p) mean mean^H.
  void tally(Index f, typename Base::Tile& tile, typename Base::Family::Sums& sums) override {
    const Index rank = families_[f].rank;
    typename Base::Tile::Scalars doubt;
    for (Index k = 0; k < tile.kept; ++k) {
      const Real p = tile.kept_probability[k];
      const Scalar* variance = tile.variances[tile.kept_place[k]];
      for (Index i = 0; i < rank; ++i) sums.covariance[i][i] += p * variance[i].real();
      doubt[k] = p * (1 - p);
    }
    algebra_.mix({.rows = tile.kept,
                  .width = rank,
                  .a = kept_means(tile),
                  .a_weight = doubt.data(),
                  .out = tile.rows});
    algebra_.multiply({rank, rank, tile.kept, tile.rows, Form::adjoint, kept_means(tile),
                       sums.covariance, 1, true});
  }

  void finish() override {
    for (size_t f = 0; f < families_.size(); ++f) {
      const auto& family = families_[f];
      for (Index n = family.first, end = n + family.count; n < end; n += tile_size) {
        algebra_.multiply({std::min(tile_size, end - n), antennas_, family.rank, mean_.from(n),
                           Form::plain, modes_[f].transpose, channels_.from(n)});
      }
    }
  }

  Algebra<double> exact_;
  Index antennas_;
  std::vector<Modes> modes_;
  Panel<double> noise_, fresh_, root_, whitener_;  ///< The first is S less the thermal noise.
  Panel<Real> rounded_whitener_, whitened_, channels_;
};

}  // namespace

std::unique_ptr<Estimator> make_correlated_amp(const Context& context) {
  Index widest = 0;
  for (const Population& group : context.prior.groups) {
    widest = std::max(widest, context.prior.rank(group));
  }
  if (context.pilots.single()) return std::make_unique<CorrelatedAmp<float>>(context, widest);
  return std::make_unique<CorrelatedAmp<double>>(context, widest);
}

}  // namespace grantfree::receiver
