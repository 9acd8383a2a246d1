#include "theory/crowd.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace grantfree {
namespace {

using Eigen::ArrayXd;

/// Keeps the ratios of an empty or silent group finite, and their squares too.
constexpr double tiny = 1e-100;

/// In each mode of each path, an active device takes the share snr / (1 + snr) of one pilot
/// dimension.
struct Occupancy {
  Occupancy(const GainRule& gains, const Modes& modes) : total(ArrayXd::Zero(modes.snr.size())) {
    double squares = 0;
    ArrayXd own(total.size());
    for (const auto [gain, devices] : gains.nodes) {
      own = 0;
      for (const double share : gains.signature.paths) {
        own += gain * share * modes.snr / (1 + gain * share * modes.snr);
      }
      total += devices * own;
      squares += devices * std::pow((modes.multiplicity * own).sum(), 2);
    }
    const double sum = (modes.multiplicity * total).sum();
    concentration = squares / (gains.activity * sum * sum + tiny);
  }

  ArrayXd total;         ///< If all devices were active.
  double concentration;  ///< One over the number of active devices, if they are all alike.
};

/// For each column of `probes`, the sum of its squared products with all columns of `sources`.
ArrayXd squared_overlaps(const Eigen::MatrixXd& probes, const Eigen::MatrixXd& sources) {
  if (sources.cols() < sources.rows()) {
    return (sources.transpose() * probes).colwise().squaredNorm();
  }
  return (sources * sources.transpose() * probes).cwiseProduct(probes).colwise().sum();
}

/// The relative variance of the load that each group meets. `reach` has the dimensions that each
/// would take if all its devices were active, as a whitened Flat.
ArrayXd load_variance(const Traffic& traffic, const Block& block, const Eigen::MatrixXd& reach,
                      const ArrayXd& concentration) {
  Eigen::MatrixXd deviations(reach.rows(), reach.cols());
  Eigen::MatrixXd explained =
      Eigen::MatrixXd::Zero(reach.rows(), std::ssize(traffic.pool_variance));
  Flat mean = Flat::Zero(reach.rows());
  for (Index m = 0; m < reach.cols(); ++m) {
    const BlockGroup& group = block.groups()[m];
    const Flat taken = group.gains.activity * reach.col(m);
    const double silent = 1 - group.cohort.activity;
    mean += taken;
    deviations.col(m) = std::sqrt(silent * concentration[m]) * taken;
    // A fixed count removes the part of the variance that the count explains.
    if (explained.cols() == 0) continue;
    const Index pool = traffic.pool_of(group.cohort);
    explained.col(pool) += silent / std::sqrt(traffic.pool_variance[pool] + tiny) * taken;
  }
  const ArrayXd variance = squared_overlaps(reach, deviations) - squared_overlaps(reach, explained);
  return variance.max(0.0) / ((reach.transpose() * mean).array().square() + tiny);
}

LoadLaw law_of(double variance, double samples) {
  // A slot counts in proportion to its devices, which adds the variance to the mean.
  const double mean = 1 + variance, centre = std::pow(mean, LoadLaw::power);
  // The energy of a slot's noise varies too, as it is a sum of a finite number of samples.
  return {centre, LoadLaw::power * centre * std::sqrt(variance + 1 / samples) / mean};
}

}  // namespace

double LoadLaw::probability_above(double level) const {
  return std::erfc((level - centre) / deviation / std::numbers::sqrt2) / 2;
}

Load load_of(const BlockGroup& group, const Modes& modes) {
  Load load;
  load.snr = modes.snr;
  load.error = modes.response.error;
  load.energy = modes.multiplicity;
  if (group.links.size() > 0) load.energy.array() *= group.links;
  const Dense basis = basis_of(group, modes);
  if (basis.rows() > 0) load.energy.head(basis.rows()) = basis.row_energies();
  return load;
}

Crowd::Crowd(const Traffic& traffic, const Block& block, const Point& point, double factor) {
  const Flat& identity = block.identity();
  Eigen::MatrixXd reach(identity.size(), point.groups.size());
  ArrayXd concentration(reach.cols());
  Flat squares = Flat::Zero(identity.size());  // The sum of all squared posterior variances.
  for (Index m = 0; m < reach.cols(); ++m) {
    const Modes& modes = point.groups[m];
    const Occupancy occupancy(block.groups()[m].gains, modes);
    reach.col(m) = block.along(modes, occupancy.total);
    concentration[m] = occupancy.concentration;
    squares += block.along(modes, modes.response.direct_diagonal());
  }

  const ArrayXd variance = load_variance(traffic, block, reach, concentration);
  const double length = traffic.pilot_length;
  for (Index m = 0; m < reach.cols(); ++m) {
    const auto own = reach.col(m);
    const auto seen = [&](const Flat& matrix) {
      return own.dot(matrix) / (own.dot(identity) + tiny);
    };
    // A device's own precision is f^H K^-1 f for its random pilot f. Its relative variance is that
    // of the eigenvalues of K^-1, which is chi / (1 - chi), over T + 1.
    const double chi = std::min(seen(squares) * factor, length - 1) / length;
    Load& load = loads.emplace_back(load_of(block.groups()[m], point.groups[m]));
    load.thermal_share = seen(point.thermal);
    load.scatter = chi / (1 - chi) / (length + 1);
    const double dimensions = std::pow(own.dot(identity), 2) / (own.squaredNorm() + tiny);
    laws.push_back(law_of(variance[m], length * std::max(dimensions, 1.0)));
  }
}

}  // namespace grantfree
