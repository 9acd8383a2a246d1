#include "theory/crowd.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace grantfree {
namespace {

using Eigen::ArrayXd;

/// Keeps the ratios of an empty or silent group finite, and their squares too.
constexpr double tiny = 1e-100;

/// In each mode, an active device takes the share snr / (1 + snr) of one pilot dimension.
struct Occupancy {
  Occupancy(const GainRule& gains, const Modes& modes) : total(ArrayXd::Zero(modes.snr.size())) {
    double squares = 0;
    for (const auto [gain, devices] : gains.nodes) {
      const auto own = gain * modes.snr / (1 + gain * modes.snr);
      total += devices * own;
      squares += devices * std::pow((modes.multiplicity * own).sum(), 2);
    }
    const double sum = (modes.multiplicity * total).sum();
    concentration = squares / (gains.activity * sum * sum + tiny);
  }

  ArrayXd total;         ///< If all devices were active.
  double concentration;  ///< One over the number of active devices, if they are all alike.
};

}  // namespace

double LoadLaw::probability_above(double level) const {
  return std::erfc((level - centre) / deviation / std::numbers::sqrt2) / 2;
}

Load load_of(const BlockGroup& group, const Modes& modes) {
  Load load;
  load.snr = modes.snr;
  load.error = modes.response.error;
  load.energy = modes.multiplicity;
  const Dense basis = basis_of(group, modes);
  if (basis.rows() > 0) load.energy.head(basis.rows()) = basis.row_energies();
  return load;
}

Crowd::Crowd(const Traffic& traffic, const Block& block, const Point& point, double factor)
    : reach_(block.identity().size(), point.groups.size()) {
  activity_ = variance_ = active_ = silent_share_ = ArrayXd::Zero(reach_.cols());
  Flat squares = Flat::Zero(reach_.rows());  // The sum of all squared posterior variances.
  for (Index m = 0; m < reach_.cols(); ++m) {
    const Modes& modes = point.groups[m];
    const BlockGroup& solved = block.groups()[m];
    const Group& group = traffic.model.groups()[solved.index];
    const Occupancy occupancy(solved.gains, modes);
    reach_.col(m) = block.along(modes, occupancy.total);
    activity_[m] = solved.gains.activity;
    silent_share_[m] = 1 - group.activity;
    variance_[m] = silent_share_[m] * occupancy.concentration;
    active_[m] = group.activity * group.devices + tiny;
    squares += block.along(modes, modes.response.direct.diagonal());
  }

  // A device's own precision is f^H K^-1 f for its random pilot f. Its relative variance is that of
  // the eigenvalues of K^-1, which is chi / (1 - chi), over T + 1.
  const double length = traffic.model.pilot_length();
  for (Index m = 0; m < reach_.cols(); ++m) {
    const auto seen = [&](const Flat& matrix) {
      return reach_.col(m).dot(matrix) / (reach_.col(m).dot(block.identity()) + tiny);
    };
    const double chi = std::min(seen(squares) * factor, length - 1) / length;
    Load& load = loads.emplace_back(load_of(block.groups()[m], point.groups[m]));
    load.thermal_share = seen(point.thermal);
    load.scatter = chi / (1 - chi) / (length + 1);
    // All groups of a scalar block meet the same load.
    laws.push_back(block.scalar() && m > 0 ? laws[0] : law_of(traffic, block.identity(), m));
  }
}

LoadLaw Crowd::law_of(const Traffic& traffic, const Flat& identity, Index group) const {
  // The part of this group's interference that comes from each group.
  ArrayXd shares = activity_ * (reach_.transpose() * reach_.col(group)).array();
  shares /= shares.sum() + tiny;
  double variance = (shares.square() * variance_).sum();
  // A fixed count removes the part of the variance that the count explains.
  if (traffic.fixed_in_each) {
    variance -= (shares.square() * silent_share_ / active_).sum();
  } else if (traffic.fixed_total) {
    variance -= std::pow((shares * silent_share_).sum(), 2) / (traffic.variance + tiny);
  }
  variance = std::max(variance, 0.0);

  // A slot counts in proportion to its devices, which adds the variance to the mean.
  const double mean = 1 + variance, centre = std::pow(mean, LoadLaw::power);
  // The energy of a slot's noise varies too, as it is a sum of a finite number of samples.
  const auto own = reach_.col(group);
  const double dimensions = std::pow(own.dot(identity), 2) / (own.squaredNorm() + tiny);
  variance += 1 / (traffic.model.pilot_length() * std::max(dimensions, 1.0));
  return {centre, LoadLaw::power * centre * std::sqrt(variance) / mean};
}

}  // namespace grantfree
