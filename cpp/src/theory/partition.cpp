#include <algorithm>
#include <limits>
#include <numeric>

#include "grantfree/monitor.hpp"
#include "model/leakage.hpp"
#include "theory/arguments.hpp"
#include "theory/block.hpp"
#include "theory/gain_counts.hpp"

namespace grantfree {
namespace {

using Eigen::ArrayXd;
using Indices = std::vector<Index>;

/// Relative to a covariance, what is smaller than this is its rounding.
constexpr double rounding = 1e-14;
constexpr double tiny = std::numeric_limits<double>::min();

class Partition {
 public:
  Partition(const Model& model, const std::vector<Cohort>& cohorts,
            const PredictionOptions& options)
      : model_(model), cohorts_(cohorts), options_(options), all_(cohorts.size()) {
    require_within("subspace_energy", options.subspace_energy, 1e-3, 1);
    std::iota(all_.begin(), all_.end(), 0);
    if (model.isotropic()) return;
    Index modes = 0;
    for (const Index g : all_) modes += rank(g);
    require(modes * model.antennas() <= limits::elements / 20, "the groups have ", modes,
            " modes of ", model.antennas(), " antennas; the limit is ", limits::elements / 20,
            " for their product");
    const Dense identity = any_isotropic(all_) ? Dense::identity(model.antennas()) : Dense();
    for (const Index g : all_) {
      factors_.push_back(isotropic(g) ? identity : Dense(factor(g).adjoint()));
    }
  }

  Blocks joint() const {
    Blocks blocks;
    for (const Indices& groups : components()) blocks.push_back(block_of(groups));
    return blocks;
  }

  /// Each access point is a mode.
  Blocks network() const {
    const auto& points = model_.access_points();
    ArrayXd antennas(points.size()), noise(points.size());
    for (Index l = 0; l < antennas.size(); ++l) {
      antennas[l] = points[l].antennas;
      noise[l] = points[l].noise_variance;
    }
    std::vector<BlockGroup> parts;
    Eigen::ArrayXXd strengths(antennas.size(), all_.size());
    for (const Index g : all_) {
      const Matrix<double>& links = *model_.groups()[cohorts_[g].group].link_gain;
      BlockGroup& part = parts.emplace_back(block_group(g, Dense(0, model_.antennas())));
      part.links = ArrayXd::Ones(antennas.size());
      if (links.size() > 0) part.links = links.row(cohorts_[g].first);
      strengths.col(g) = part.links / noise;
    }
    Blocks blocks;
    blocks.push_back(diagonal_block(std::move(parts), strengths, antennas, Coupling::diagonal));
    return blocks;
  }

  Blocks per_group() const {
    require(covers(model_, true),
            "per_group has no theory for several access_points, or for an activity or a covariance "
            "per device");
    std::vector<BlockGroup> parts;
    std::vector<Leakage::Source> sources;
    for (const Index g : all_) {
      parts.push_back(block_group(g, Dense(0, model_.antennas())));
      sources.push_back({parts[g].gains.energy() / model_.noise_variance() / model_.pilot_length(),
                         isotropic(g) ? Dense() : factors_[g]});
    }
    const Leakage leakage(std::move(sources));
    Blocks blocks;
    for (BlockGroup& part : parts) blocks.push_back(alone(std::move(part), leakage));
    return blocks;
  }

  std::unique_ptr<Block> whole() {
    if (factors_.empty()) factors_.assign(all_.size(), Dense::identity(model_.antennas()));
    return as_dense(all_, {});
  }

 private:
  bool isotropic(Index g) const { return model_.groups()[cohorts_[g].group].isotropic(); }
  const Matrix<Complex>& factor(Index g) const {
    return model_.factor(cohorts_[g].group, cohorts_[g].first);
  }

  bool any_isotropic(const Indices& groups) const {
    return std::ranges::any_of(groups, [&](Index g) { return isotropic(g); });
  }

  Index rank(Index g) const { return isotropic(g) ? model_.antennas() : factor(g).cols(); }

  BlockGroup block_group(Index g, const Dense& basis) const {
    const Cohort& cohort = cohorts_[g];
    GainCounts counts = count_gains(cohort.devices, cohort.gain(model_));
    GainRule gains(counts, cohort.activity, model_.signature());
    BlockGroup result{cohort, std::move(counts), std::move(gains), basis};
    if (options_.many_antennas) result.gains.reveal_activity();
    return result;
  }

  /// Whether the product of two covariances is more than rounding.
  bool overlap(Index g, Index h) const {
    Monitor::poll();
    const auto unit = [&](Index group) {
      const ArrayXd energies = factors_[group].row_energies();
      return factors_[group].scaled(energies.sqrt() / (energies.sum() + tiny));
    };
    return outer(unit(g), unit(h)).row_energies().sum() > rounding * rounding;
  }

  std::vector<Indices> components() const {
    if (any_isotropic(all_)) return {all_};
    std::vector<Indices> sets;
    for (const Index g : all_) {
      Indices merged;
      std::erase_if(sets, [&](const Indices& set) {
        if (std::ranges::none_of(set, [&](Index h) { return overlap(g, h); })) return false;
        merged.insert(merged.end(), set.begin(), set.end());
        return true;
      });
      merged.push_back(g);
      sets.push_back(std::move(merged));
    }
    return sets;
  }

  /// Adds orthonormal rows to the first `size` of `span` until they span the factor's.
  static void extend(const Dense& span, Index& size, const Dense& factor) {
    const double negligible = 1e-12 * factor.matrix().row(0).norm();
    for (Index j = 0; j < factor.rows() && size < span.rows(); ++j) {
      Monitor::poll();
      const Dense row(factor.matrix().row(j)), old = span.top(size);
      for (int pass = 0; pass < 2 && size > 0; ++pass) {
        row.matrix() -= product(outer(row, old), old).matrix();
      }
      const double norm = row.matrix().norm();
      if (norm > negligible) span.matrix().row(size++) = row.matrix() * (1 / norm);
    }
  }

  /// The variances along the rows of `span`, or nothing unless those are eigenvectors.
  static std::optional<ArrayXd> eigenvalues(const Dense& factor, const Dense& span) {
    if (span.rows() == 0) return ArrayXd();
    const Dense local = outer(span, factor), covariance = outer(local, local);
    ArrayXd values = local.row_energies();
    covariance.matrix().diagonal().setZero();
    covariance.matrix() *= 1 / (values.maxCoeff() + tiny);
    if (covariance.matrix().cwiseAbs2().maxCoeff() > rounding * rounding) return {};
    return values;
  }

  std::unique_ptr<Block> block_of(const Indices& groups) const {
    const Index antennas = model_.antennas();
    Index modes = 0, size = 0;
    for (const Index g : groups) modes += rank(g);
    const Dense span(model_.isotropic() ? 0 : std::min(modes, antennas), antennas);
    std::vector<ArrayXd> spectra;
    bool diagonal = true;
    for (const Index g : groups) {
      ArrayXd& spectrum = spectra.emplace_back();
      if (isotropic(g)) continue;
      extend(span, size, factors_[g]);
      if (!diagonal) continue;
      const auto values = eigenvalues(factors_[g], span.top(size));
      diagonal = values.has_value();
      if (!diagonal && modes >= antennas) return as_dense(groups, {});
      if (values) spectrum = *values;
    }
    return diagonal ? as_diagonal(groups, span.top(size), spectra)
                    : as_dense(groups, span.top(size));
  }

  std::unique_ptr<Block> as_diagonal(const Indices& groups, const Dense& span,
                                     const std::vector<ArrayXd>& spectra) const {
    // One last mode stands for all directions that only isotropic groups reach.
    const Index size = span.rows(), rest = model_.antennas() - size;
    ArrayXd multiplicity = ArrayXd::Ones(size + (rest > 0 && (size == 0 || any_isotropic(groups))));
    multiplicity.tail(multiplicity.size() - size) = rest;
    Eigen::ArrayXXd strengths = Eigen::ArrayXXd::Zero(multiplicity.size(), std::ssize(groups));
    std::vector<BlockGroup> parts;
    for (const Index g : groups) {
      const ArrayXd& spectrum = spectra[parts.size()];
      auto strength = strengths.col(std::ssize(parts));
      strength.head(spectrum.size()) = spectrum;
      if (isotropic(g)) strength = 1;
      const Dense basis = isotropic(g) ? span : Dense(strength.size(), span.cols());
      if (!isotropic(g)) basis.top(size).matrix() = span.scaled(strength.sqrt()).matrix();
      parts.push_back(block_group(g, basis));
    }
    return diagonal_block(std::move(parts), strengths / model_.noise_variance(), multiplicity);
  }

  /// In the coordinates of `span`, or of the antennas if that is empty.
  std::unique_ptr<Block> as_dense(const Indices& groups, const Dense& span) const {
    const double unit = 1 / std::sqrt(model_.noise_variance());
    std::vector<BlockGroup> parts;
    std::vector<Dense> factors;
    for (const Index g : groups) {
      parts.push_back(block_group(g, factors_[g]));
      const Dense local = span.rows() == 0 ? factors_[g] : outer(factors_[g], span);
      factors.push_back(local.scaled(ArrayXd::Constant(local.rows(), unit)));
    }
    return dense_block(std::move(parts), std::move(factors));
  }

  /// One group in its dominant subspace, with the others as noise.
  /// Modes outside the subspace have no SNR, and keep all their error.
  std::unique_ptr<Block> alone(BlockGroup group, const Leakage& leakage) const {
    if (model_.isotropic()) {
      const double white = leakage.white(group.cohort.group);
      group.leakage = 1 - 1 / white;
      return diagonal_block({std::move(group)},
                            ArrayXd::Constant(1, 1 / (white * model_.noise_variance())),
                            ArrayXd::Constant(1, model_.antennas()));
    }
    Monitor::poll();
    const Dense& factor = factors_[group.cohort.group];
    const ArrayXd energies = factor.row_energies();
    Index rank = energies.size();
    const double spare = isotropic(group.cohort.group) ? 0 : 1 - options_.subspace_energy;
    while (rank > 1 && energies.tail(energies.size() - rank + 1).sum() < spare * energies.sum()) {
      --rank;
    }
    const Dense kept = factor.top(rank), subspace = kept.scaled((energies + tiny).rsqrt());

    const Dense noise = leakage.noise(group.cohort.group, subspace);
    const auto [rotation, directions, snr] =
        singular_modes(whitener_of(noise).scaled(energies.sqrt()));
    group.leakage = 1 - snr.sum() / (energies.head(rank).sum() + tiny);
    group.basis = factor.scaled(ArrayXd::Ones(factor.rows()));
    group.basis.top(rank).matrix() = inner(rotation, kept).matrix();
    ArrayXd strength = ArrayXd::Zero(energies.size());
    strength.head(rank) = snr / model_.noise_variance();
    return diagonal_block({std::move(group)}, strength, ArrayXd::Ones(strength.size()));
  }

  const Model& model_;
  const std::vector<Cohort>& cohorts_;
  const PredictionOptions& options_;
  Indices all_;
  std::vector<Dense> factors_;  // None if the whole model is isotropic.
};

}  // namespace

Blocks partition(const Model& model, const std::vector<Cohort>& cohorts,
                 const PredictionOptions& options) {
  const Partition partition(model, cohorts, options);
  if (options.per_group) return partition.per_group();
  return model.distributed() ? partition.network() : partition.joint();
}

Blocks partition(const Model& model, const PredictionOptions& options) {
  return partition(model, cohorts_of(model), options);
}

std::unique_ptr<Block> whole_block(const Model& model, const PredictionOptions& options) {
  const std::vector<Cohort> cohorts = cohorts_of(model);
  return Partition(model, cohorts, options).whole();
}

}  // namespace grantfree
