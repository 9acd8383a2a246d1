#include "receiver/subspace.hpp"

#include <cmath>

#include "model/eigensolver.hpp"

namespace grantfree::receiver {
namespace {

Prior alone(const Prior& joint, const Population& group, double scale, Matrix<Complex> factor) {
  Prior prior(factor.size() ? factor.rows() : joint.antennas, scale * joint.gains(group));
  prior.add_group(group.count, group.activity).factor = std::move(factor);
  return prior;
}

}  // namespace

std::vector<Subspace> split_by_group(const Prior& joint, Index pilot_length) {
  const auto load = [&](const Population& group) {
    return group.activity * joint.gains(group).sum() / pilot_length;
  };
  double isotropic_load = 0;
  for (const Population& group : joint.groups) {
    isotropic_load += group.isotropic() ? load(group) : 0;
  }

  std::vector<Subspace> subspaces;
  const bool isotropic = joint.isotropic();
  for (const Population& group : joint.groups) {
    const double white =
        joint.noise + std::max(0.0, isotropic_load - (group.isotropic() ? load(group) : 0));
    if (isotropic) {
      subspaces.push_back({alone(joint, group, 1 / white, {}), {}, {}, std::sqrt(white)});
      continue;
    }
    const Matrix<Complex> factor = joint.factor(group), basis = factor.colwise().normalized();
    const Index rank = basis.cols();
    Matrix<Complex> leak = Matrix<Complex>::Zero(rank, rank);
    for (const Population& other : joint.groups) {
      if (&other == &group || other.isotropic()) continue;
      const Matrix<Complex> overlap = basis.adjoint() * other.factor;
      leak += load(other) * overlap * overlap.adjoint();
    }
    Eigensolver solver(rank);
    solver.compute(leak);
    const Matrix<Complex> axes = basis * solver.vectors();
    const Eigen::VectorXd root = (solver.values().array().max(0.0) + white).sqrt();
    const Matrix<Complex> projection = root.cwiseInverse().asDiagonal() * axes.adjoint();

    // A further rotation makes the columns of the whitened factor orthogonal.
    Matrix<Complex> whitened = projection * factor;
    solver.compute(Matrix<Complex>(whitened.adjoint() * whitened));
    whitened = whitened * solver.vectors();
    const double power = whitened.squaredNorm() / rank;
    subspaces.push_back({alone(joint, group, power, whitened * (1 / std::sqrt(power))), projection,
                         root.asDiagonal() * axes.transpose(), 1});
  }
  return subspaces;
}

}  // namespace grantfree::receiver
