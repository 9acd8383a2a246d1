#include "receiver/pilots/choices.hpp"

#include "numerics/dense.hpp"

namespace grantfree::receiver {

using namespace tuning::signature;

Eigen::VectorXd choice_correlations(const Pilots& pilots, Id first,
                                    const Eigen::VectorXd& weights) {
  const Index paths = pilots.layout().paths;
  const Index choices =
      std::min<Index>(pilots.layout().choices, std::max<Index>(2, compared_columns / paths));
  const Dense columns(choices * paths, pilots.length());
  for (Index i = 0; i < columns.rows(); ++i) pilots.copy(first + i, &columns.matrix()(i, 0));
  const Dense scaled = columns.scaled(weights.head(columns.rows()).array().sqrt());
  const Eigen::MatrixXd squares = outer(scaled, scaled).matrix().cwiseAbs2();
  const auto covariance = [&](Index c, Index d) {
    return squares.block(c * paths, d * paths, paths, paths).sum();
  };
  Eigen::VectorXd largest = Eigen::VectorXd::Zero(choices - 1);
  for (Index c = 1; c < choices; ++c) {
    for (Index d = 0; d < c; ++d) {
      const double scale = std::sqrt(covariance(c, c) * covariance(d, d));
      if (scale > 0) largest[c - 1] = std::clamp(covariance(c, d) / scale, largest[c - 1], 1.0);
    }
  }
  return largest;
}

double kinship(const Pilots& pilots) {
  const Layout layout = pilots.layout();
  if (layout.choices == 1) return 0;
  const Index senders = pilots.devices() / layout.width(),
              count = std::min(senders, compared_senders);
  double largest = 0;
  for (Index i = 0; i < count; ++i) {
    const Id first = Id(i * senders / count * layout.width());
    const Eigen::VectorXd norms = pilots.norms().segment(first, layout.width());
    largest = std::max(
        largest,
        choice_correlations(pilots, first, (norms / norms.maxCoeff()).cwiseAbs2()).maxCoeff());
  }
  return largest;
}

}  // namespace grantfree::receiver
