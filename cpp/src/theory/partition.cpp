#include <algorithm>
#include <numeric>

#include "theory/arguments.hpp"
#include "theory/block.hpp"
#include "theory/dense.hpp"

namespace grantfree {
namespace {

using Eigen::ArrayXd;
using Eigen::MatrixXcd;
using Indices = std::vector<Index>;

/// Relative to a covariance, what is smaller than this is its rounding.
constexpr double rounding = 1e-14;

class Partition {
 public:
  Partition(const Model& model, const PredictionOptions& options)
      : model_(model), options_(options), all_(model.groups().size()) {
    require_within("subspace_energy", options.subspace_energy, 1e-3, 1);
    std::iota(all_.begin(), all_.end(), 0);
    if (model.isotropic()) return;
    double modes = 0;
    for (const Index g : all_) modes += isotropic(g) ? model.antennas() : model.factor(g).cols();
    require(modes * model.antennas() <= limits::elements / 20, "the groups have ", modes,
            " modes of ", model.antennas(), " antennas; the limit is ", limits::elements / 20,
            " for their product");
  }

  Blocks joint() const {
    Blocks blocks;
    for (const Indices& groups : components()) {
      const MatrixXcd span = span_of(groups);
      auto block = as_diagonal(groups, span);
      const bool whole = std::ranges::any_of(groups, [&](Index g) { return isotropic(g); });
      blocks.push_back(block ? std::move(block) : as_dense(groups, whole ? nullptr : &span));
    }
    return blocks;
  }

  Blocks per_group() const {
    // Sums from both ends, because taking a strong group out of a total would lose the weak ones.
    const Index count = std::ssize(all_);
    std::vector<Member> members;
    ArrayXd leak(count), before = ArrayXd::Zero(count), after = before;
    for (const Index g : all_) {
      members.push_back(member(g, {}));
      leak[g] = members[g].population.energy() / model_.noise_variance() / model_.pilot_length();
    }
    for (Index g = 1; g < count; ++g) {
      before[g] = before[g - 1] + (isotropic(g - 1) ? leak[g - 1] : 0);
      after[count - 1 - g] = after[count - g] + (isotropic(count - g) ? leak[count - g] : 0);
    }
    Blocks blocks;
    for (const Index g : all_) {
      blocks.push_back(alone(std::move(members[g]), 1 + before[g] + after[g], leak));
    }
    return blocks;
  }

  std::unique_ptr<Block> whole() const { return as_dense(all_, nullptr); }

 private:
  bool isotropic(Index g) const { return model_.groups()[g].isotropic(); }

  MatrixXcd factor(Index g) const {
    if (isotropic(g)) return MatrixXcd::Identity(model_.antennas(), model_.antennas());
    return model_.factor(g);
  }

  Member member(Index g, const MatrixXcd& basis) const {
    const Group& group = model_.groups()[g];
    Member member{g, Population(group.devices, group.activity, group.gain), basis};
    if (options_.many_antennas) member.population.reveal_activity();
    if (basis.size() == 0) member.basis.resize(model_.antennas(), 0);
    return member;
  }

  /// Whether the product of two covariances is more than rounding.
  bool overlap(Index g, Index h) const {
    const auto unit = [&](Index group) {
      MatrixXcd scaled = factor(group);
      scaled *= scaled.colwise().norm().eval().asDiagonal();
      return scaled.stableNormalized();
    };
    return dense::inner(unit(g), unit(h)).norm() > rounding;
  }

  std::vector<Indices> components() const {
    if (std::ranges::any_of(all_, [&](Index g) { return isotropic(g); })) return {all_};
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

  /// Orthonormal columns that span the correlated groups, by Gram-Schmidt on their eigenvectors.
  MatrixXcd span_of(const Indices& groups) const {
    const Index antennas = model_.antennas();
    MatrixXcd span(antennas, model_.isotropic() ? 0 : antennas);
    Index size = 0;
    for (const Index g : groups) {
      const Matrix<Complex>& columns = model_.factor(g);
      for (Index j = 0; j < columns.cols() && size < antennas; ++j) {
        auto column = span.col(size) = columns.col(j);
        for (int pass = 0; pass < 2; ++pass) {
          for (const auto& old : span.leftCols(size).colwise()) column -= old.dot(column) * old;
        }
        if (column.norm() > 1e-12 * columns.col(0).norm()) span.col(size++).normalize();
      }
    }
    return span.leftCols(size);
  }

  /// Null unless every covariance is diagonal in `span`.
  std::unique_ptr<Block> as_diagonal(const Indices& groups, const MatrixXcd& span) const {
    const Index size = span.cols(), rest = model_.antennas() - size;
    ArrayXd multiplicity = ArrayXd::Ones(size + (rest > 0));
    multiplicity.tail(multiplicity.size() - size) = rest;
    Eigen::ArrayXXd strengths = Eigen::ArrayXXd::Ones(multiplicity.size(), std::ssize(groups));
    std::vector<MatrixXcd> bases;
    for (const Index g : groups) {
      auto strength = strengths.col(std::ssize(bases));
      MatrixXcd& basis = bases.emplace_back(span);
      if (isotropic(g)) continue;
      strength = 0;
      if (size > 0) {
        const MatrixXcd local = dense::inner(span, factor(g));
        MatrixXcd covariance = dense::outer(local, local);
        strength.head(size) = covariance.diagonal().real();
        covariance.diagonal().setZero();
        if (covariance.cwiseAbs().maxCoeff() > rounding * strength.maxCoeff()) return nullptr;
      }
      basis.conservativeResizeLike(MatrixXcd::Zero(span.rows(), strength.size()));
      basis *= strength.sqrt().matrix().asDiagonal();
    }
    std::vector<Member> members;
    for (const Index g : groups) members.push_back(member(g, bases[members.size()]));
    return diagonal_block(std::move(members), strengths / model_.noise_variance(), multiplicity);
  }

  /// In the coordinates of `span`, or of the antennas if that is null.
  std::unique_ptr<Block> as_dense(const Indices& groups, const MatrixXcd* span) const {
    std::vector<Member> members;
    std::vector<MatrixXcd> factors;
    for (const Index g : groups) {
      const MatrixXcd basis = factor(g);
      members.push_back(member(g, basis));
      factors.push_back(span == nullptr ? basis : dense::inner(*span, basis));
      factors.back() *= 1 / std::sqrt(model_.noise_variance());
    }
    return dense_block(std::move(members), factors);
  }

  /// One group in its dominant subspace, against the noise `white` plus each correlated group's
  /// covariance times its `leak`. Modes outside the subspace have no SNR, and keep all their error.
  std::unique_ptr<Block> alone(Member member, double white, const ArrayXd& leak) const {
    if (model_.isotropic()) {
      return diagonal_block({std::move(member)},
                            ArrayXd::Constant(1, 1 / (white * model_.noise_variance())),
                            ArrayXd::Constant(1, model_.antennas()));
    }
    MatrixXcd basis = factor(member.group);
    const ArrayXd energies = basis.colwise().squaredNorm().transpose();
    Index rank = energies.size();
    const double spare = isotropic(member.group) ? 0 : 1 - options_.subspace_energy;
    while (rank > 1 && energies.tail(energies.size() - rank + 1).sum() < spare * energies.sum()) {
      --rank;
    }
    MatrixXcd subspace = basis.leftCols(rank);
    for (auto column : subspace.colwise()) column.stableNormalize();

    MatrixXcd noise = white * MatrixXcd::Identity(rank, rank);
    for (const Index other : all_) {
      if (other == member.group || isotropic(other)) continue;
      const MatrixXcd seen = dense::inner(subspace, factor(other));
      noise += leak[other] * dense::outer(seen, seen);
    }
    const MatrixXcd whitened = dense::whiten(noise, dense::inner(subspace, basis.leftCols(rank)));
    const auto [rotation, directions, snr] = dense::singular_modes(whitened);
    basis.leftCols(rank) = dense::product(basis.leftCols(rank), rotation);
    member.basis = basis;
    ArrayXd strength = ArrayXd::Zero(energies.size());
    strength.head(rank) = snr / model_.noise_variance();
    return diagonal_block({std::move(member)}, strength, ArrayXd::Ones(strength.size()));
  }

  const Model& model_;
  const PredictionOptions& options_;
  Indices all_;
};

}  // namespace

Blocks partition(const Model& model, const PredictionOptions& options) {
  const Partition partition(model, options);
  return options.per_group ? partition.per_group() : partition.joint();
}

std::unique_ptr<Block> whole_block(const Model& model, const PredictionOptions& options) {
  return Partition(model, options).whole();
}

}  // namespace grantfree
