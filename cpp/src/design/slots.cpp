#include "design/slots.hpp"

#include <algorithm>

namespace grantfree {
namespace {

/// Half of the slots have this many standard deviations more devices, which is about where a slot
/// of a well-dimensioned cell fails. The other half keep every weight below 2.
constexpr double busy_deviations = 2.5;

/// A design must not depend on chance.
constexpr unsigned seed = 1;

}  // namespace

Slots::Slots(const Model& model, std::vector<Index> active)
    : active(model.devices()),
      choice(Vector<Index>::Zero(model.devices())),
      model_(model),
      counts_(std::move(active)),
      activity_(model.devices()),
      random_(seed) {  // NOLINT(bugprone-random-generator-seed)
  for (Index g = 0; g < std::ssize(model.groups()); ++g) {
    const Group& group = model.groups()[g];
    for (Index k = 0; k < group.devices; ++k) {
      activity_[model.first_device(g) + k] = group.activity_of(k);
    }
  }
  const double odds = 1 + busy_deviations / std::sqrt(std::max(activity_.sum(), 1e-12));
  busy_activity_ = odds * activity_ / (1 + (odds - 1) * activity_);
}

Eigen::MatrixXcd Slots::normal(Index rows, Index cols, double variance) {
  std::normal_distribution<double> part;
  Eigen::MatrixXcd values(rows, cols);
  for (Complex& value : values.reshaped()) value = {part(random_), part(random_)};
  return values * std::sqrt(variance / 2);
}

void Slots::draw_pilots() {
  pilots =
      normal(model_.pilot_length(), model_.devices() * model_.columns(), 1).colwise().normalized();
}

void Slots::draw() {
  counts_.empty() ? choose_freely() : choose_exactly();
  const auto& points = model_.access_points();
  const auto by_point = [&](Index rows, auto variance) {
    Eigen::MatrixXcd values(rows, model_.antennas());
    for (Index l = 0; l < std::ssize(points); ++l) {
      values.middleCols(model_.first_antenna(l), points[l].antennas) =
          normal(rows, points[l].antennas, variance(l));
    }
    return values;
  };
  received = by_point(model_.pilot_length(), [&](Index l) { return points[l].noise_variance; });
  for (Index g = 0; g < std::ssize(model_.groups()); ++g) {
    const Group& group = model_.groups()[g];
    for (Index k = 0, n = model_.first_device(g); k < group.devices; ++k, ++n) {
      if (!active[n]) continue;
      const Matrix<Complex>& factor = model_.factor(g, k);
      if (model_.choices() > 1) {
        choice[n] = std::uniform_int_distribution<Index>(0, model_.choices() - 1)(random_);
      }
      Index column = n * model_.columns() + choice[n] * std::ssize(model_.paths());
      for (const double share : model_.paths()) {
        const Eigen::MatrixXcd channel =
            group.isotropic()
                ? by_point(1, [&](Index l) { return share * group.gain_of(k, l); })
                : normal(1, factor.cols(), share * group.gain_of(k)) * factor.transpose();
        received.noalias() += pilots.col(column++) * channel;
      }
    }
  }
}

void Slots::choose_freely() {
  const Eigen::ArrayXd& chances =
      std::bernoulli_distribution()(random_) ? busy_activity_ : activity_;
  double ratio = 1;  // Of the probabilities of this set under the busy and the true activities.
  for (Index n = 0; n < active.size(); ++n) {
    active[n] = std::bernoulli_distribution(chances[n])(random_);
    ratio *=
        active[n] ? busy_activity_[n] / activity_[n] : (1 - busy_activity_[n]) / (1 - activity_[n]);
  }
  weight = 2 / (1 + ratio);
}

void Slots::choose_exactly() {
  const bool each = counts_.size() > 1;
  active.setZero();
  for (Index pool = 0; pool < std::ssize(counts_); ++pool) {
    const Index first = each ? model_.first_device(pool) : 0;
    Eigen::ArrayXd chances =
        activity_.segment(first, each ? model_.groups()[pool].devices : active.size());
    for (Index taken = 0; taken < counts_[pool]; ++taken) {
      const Index n = std::discrete_distribution<Index>(chances.begin(), chances.end())(random_);
      active[first + n] = true;
      chances[n] = 0;
    }
  }
}

}  // namespace grantfree
