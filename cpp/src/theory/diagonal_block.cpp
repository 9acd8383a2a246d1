#include "theory/block.hpp"

namespace grantfree {
namespace {

using Eigen::ArrayXd;

/// The noise covariance stays diagonal: the paper's function of one variance per eigenvalue, or of
/// a single one for isotropic groups. A Flat holds the diagonal times the root of the multiplicity.
class DiagonalBlock final : public Block {
 public:
  DiagonalBlock(std::vector<BlockGroup> groups, Eigen::ArrayXXd strengths,
                const ArrayXd& multiplicity, Coupling coupling)
      : Block(std::move(groups), multiplicity.sqrt()),
        strengths_(std::move(strengths)),
        multiplicity_(multiplicity),
        coupling_(coupling) {}

  std::unique_ptr<Block> as_scalar() const override {
    constexpr double rounding = 1e-12;
    const auto first = strengths_.row(0);
    const auto spread = strengths_.colwise().maxCoeff() - strengths_.colwise().minCoeff();
    if ((spread > rounding * first).any()) return nullptr;
    return diagonal_block(groups(), first, ArrayXd::Constant(1, multiplicity_.sum()));
  }

  Point at(const Flat& noise) const override { return evaluate(root() / noise.array()); }

  Point at(const Flat& noise, const Point& from) const override {
    return evaluate(from.thermal.array() / noise.array());
  }

  Flat derivative(const Point& point, const Flat& change) const override {
    Flat total = Flat::Zero(change.size());
    const Flat traces = root() * change.array();
    for (const Modes& modes : point.groups) {
      const Eigen::MatrixXd& shared = modes.response.shared;
      total += modes.response.direct_diagonal().cwiseProduct(change);
      if (coupling_ == Coupling::full) {
        total += identity().cwiseProduct(shared * traces);
      } else {
        // One decision affects all modes, so the matrix is close to rank one. That is good enough
        // to find steps, and does not move the fixed point.
        const auto roots = shared.col(0).cwiseMax(0).cwiseSqrt();
        total += roots.dot(traces) * identity().cwiseProduct(roots);
      }
    }
    return total;
  }

  double radius(const Flat& matrix) const override {
    return (matrix.array() / root()).abs().maxCoeff();
  }

  Flat along(const Modes& /*modes*/, const ArrayXd& variances) const override {
    return root() * variances;
  }

  Flat error(std::size_t group, const Modes* modes) const override {
    const ArrayXd strength = root() * strengths_.col(group);
    if (modes == nullptr) return groups()[group].gains.energy() * strength;
    return modes->response.error * strength;
  }

 private:
  Eigen::ArrayWrapper<const Flat> root() const { return identity().array(); }

  Point evaluate(const ArrayXd& precision) const {
    Point point;
    point.thermal = root() * precision;
    point.error = Flat::Zero(precision.size());
    point.penalty = (multiplicity_ * (precision - 1 - precision.log())).sum();
    point.groups.reserve(groups().size());
    for (const BlockGroup& group : groups()) {
      const ArrayXd snr = strengths_.col(std::ssize(point.groups)) * precision;
      Response response(group.gains, snr, multiplicity_, coupling_);
      point.error.array() += root() * snr * response.error;
      point.groups.push_back({snr, multiplicity_, std::move(response), {}, {}});
    }
    return point;
  }

  Eigen::ArrayXXd strengths_;
  ArrayXd multiplicity_;
  Coupling coupling_;
};

}  // namespace

std::unique_ptr<Block> diagonal_block(std::vector<BlockGroup> groups, Eigen::ArrayXXd strengths,
                                      const ArrayXd& multiplicity, Coupling coupling) {
  return std::make_unique<DiagonalBlock>(std::move(groups), std::move(strengths), multiplicity,
                                         coupling);
}

}  // namespace grantfree
