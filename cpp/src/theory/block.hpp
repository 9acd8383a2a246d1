#pragma once

#include <memory>
#include <vector>

#include "grantfree/prediction.hpp"
#include "numerics/dense.hpp"
#include "theory/cohorts.hpp"
#include "theory/decoupled.hpp"

namespace grantfree {

/// A Hermitian matrix over a block's space, as real numbers whose dot product is tr(X Y).
using Flat = Eigen::VectorXd;

/// A cohort within a block.
struct BlockGroup {
  Cohort cohort;
  GainCounts counts;
  GainRule gains;
  Dense basis;  ///< The adjoint of that in GroupPrediction, before the rotation into modes.
  Eigen::ArrayXd links = {};  ///< If the modes are access points, the gain at each.
  double leakage = 0;  ///< When it is processed alone, the share of its noise that is other groups.
};

/// A group at some noise covariance.
struct Modes {
  Eigen::ArrayXd snr, multiplicity;  ///< At gain 1.
  Response response;
  Dense rotation;    ///< From the group's basis to the modes; empty for the identity.
  Dense directions;  ///< Of the modes in the whitened space; empty for its axes.
};

/// The adjoint of GroupPrediction::basis.
inline Dense basis_of(const BlockGroup& group, const Modes& modes) {
  return modes.rotation.rows() > 0 ? inner(modes.rotation, group.basis) : group.basis;
}

/// A block at the noise covariance S. Matrices are whitened, X -> Z^H X Z with Z^H S Z = I, which
/// keeps them well conditioned at any SNR. Nothing here depends on the pilot length.
struct Point {
  /// The next noise covariance of state evolution.
  Flat next(double pilot_length) const { return thermal + error / pilot_length; }
  /// Times the number of devices.
  double free_entropy(double pilot_length) const;
  /// The log of each group's total SNR: the coordinates by which points are told apart.
  Eigen::ArrayXd levels() const;

  Dense whitener;  ///< Z, upper triangular, in a dense block. A diagonal one has S^-1 in `thermal`.
  std::vector<Modes> groups;
  Flat thermal, error;  ///< The receiver's own noise, and the errors of all devices.
  double penalty = 0;   ///< log det S + tr S^-1 - dimensions.
};

/// Groups that interfere with each other and with no others, in the subspace that they span and in
/// units of the noise variance. The free entropy of a model is the sum over its blocks.
class Block {
 public:
  virtual ~Block() = default;

  const std::vector<BlockGroup>& groups() const { return groups_; }
  const Flat& identity() const { return identity_; }
  /// Whether the noise covariance is a single number.
  bool scalar() const { return identity_.size() == 1; }

  /// The same as a scalar block without a basis, if all its directions are alike, and else null.
  virtual std::unique_ptr<Block> as_scalar() const { return nullptr; }

  /// The point at a noise covariance that is not whitened.
  virtual Point at(const Flat& noise) const = 0;
  /// The point at a noise covariance that is whitened as in `from`.
  virtual Point at(const Flat& noise, const Point& from) const = 0;

  /// The change of point.error for a small change of the noise: a symmetric, positive operator.
  virtual Flat derivative(const Point& point, const Flat& change) const = 0;
  /// About the largest absolute eigenvalue.
  virtual double radius(const Flat& matrix) const = 0;

  /// The whitened matrix that has these variances along a group's modes.
  virtual Flat along(const Modes& modes, const Eigen::ArrayXd& variances) const = 0;
  /// A group's error, not whitened; before anything is known if `modes` is null.
  virtual Flat error(std::size_t group, const Modes* modes) const = 0;

  /// Where AMP starts, above every fixed point.
  Point uninformed(double pilot_length) const;
  /// Below every fixed point.
  Point informed() const { return at(identity_); }

 protected:
  Block(std::vector<BlockGroup> groups, Flat identity)
      : groups_(std::move(groups)), identity_(std::move(identity)) {}

 private:
  std::vector<BlockGroup> groups_;
  Flat identity_;
};

using Blocks = std::vector<std::unique_ptr<Block>>;

/// For covariances with common eigenvectors, whose eigenvalues over the noise variance are the
/// columns of `strengths`. Each row stands for `multiplicity` dimensions.
std::unique_ptr<Block> diagonal_block(std::vector<BlockGroup> groups, Eigen::ArrayXXd strengths,
                                      const Eigen::ArrayXd& multiplicity,
                                      Coupling coupling = Coupling::full);

/// For any covariances: `factors` holds each group's basis in the block's coordinates.
std::unique_ptr<Block> dense_block(std::vector<BlockGroup> groups, std::vector<Dense> factors);

/// The smallest and simplest blocks that the model allows.
Blocks partition(const Model& model, const PredictionOptions& options = {});
/// The same with other activities than the model's.
Blocks partition(const Model& model, const std::vector<Cohort>& cohorts,
                 const PredictionOptions& options);

/// All groups in one dense block, whose coordinates are the antennas.
std::unique_ptr<Block> whole_block(const Model& model, const PredictionOptions& options);

}  // namespace grantfree
