#include "receiver/pilots/choices.hpp"

#include <algorithm>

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
  std::vector<double> nearest;
  for (Index i = 0; i < count; ++i) {
    const Id first = Id(i * senders / count * layout.width());
    const Eigen::VectorXd norms = pilots.norms().segment(first, layout.width());
    const auto own = choice_correlations(pilots, first, (norms / norms.maxCoeff()).cwiseAbs2());
    nearest.insert(nearest.end(), own.begin(), own.end());
  }
  std::ranges::sort(nearest);
  const double largest = nearest.back(), median = nearest[nearest.size() / 2],
               pairs = double(nearest.size()) * layout.choices / 2;
  // Among short pilots, chance makes a few pairs alike. On a grid most choices have a neighbour.
  const bool chance =
      median <= grid_kinship && largest <= Likeness::most_by_chance(pairs, pilots.length());
  return chance ? median : largest;
}

}  // namespace grantfree::receiver
