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

// NOLINTNEXTLINE(bugprone-random-generator-seed)
Slots::Slots(const Model& model, std::vector<Index> active)
    : active(model.devices()),
      model_(model),
      counts_(std::move(active)),
      activity_(model.devices()),
      random_(seed) {
  for (Index g = 0; g < std::ssize(model.groups()); ++g) {
    activity_.segment(model.first_device(g), model.groups()[g].devices) = model.groups()[g].activity;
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
  pilots = normal(model_.pilot_length(), model_.devices(), 1).colwise().normalized();
}

void Slots::draw() {
  counts_.empty() ? choose_freely() : choose_exactly();
  received = normal(model_.pilot_length(), model_.antennas(), model_.noise_variance());
  for (Index g = 0; g < std::ssize(model_.groups()); ++g) {
    const Group& group = model_.groups()[g];
    const Index modes = group.isotropic() ? model_.antennas() : model_.factor(g).cols();
    for (Index k = 0, n = model_.first_device(g); k < group.devices; ++k, ++n) {
      if (!active[n]) continue;
      Eigen::VectorXcd channel = normal(modes, 1, group.gain_of(k));
      if (!group.isotropic()) channel = model_.factor(g) * channel;
      received.noalias() += pilots.col(n) * channel.transpose();
    }
  }
}

void Slots::choose_freely() {
  const Eigen::ArrayXd& chances = std::bernoulli_distribution()(random_) ? busy_activity_ : activity_;
  double ratio = 1;  // Of the probabilities of this set under the busy and the true activities.
  for (Index n = 0; n < active.size(); ++n) {
    active[n] = std::bernoulli_distribution(chances[n])(random_);
    ratio *= active[n] ? busy_activity_[n] / activity_[n]
                       : (1 - busy_activity_[n]) / (1 - activity_[n]);
  }
  weight = 2 / (1 + ratio);
}

void Slots::choose_exactly() {
  const bool each = counts_.size() > 1;
  active.setZero();
  for (Index pool = 0; pool < std::ssize(counts_); ++pool) {
    const Index first = each ? model_.first_device(pool) : 0;
    Eigen::ArrayXd chances = activity_.segment(first, each ? model_.groups()[pool].devices : active.size());
    for (Index taken = 0; taken < counts_[pool]; ++taken) {
      const Index n = std::discrete_distribution<Index>(chances.begin(), chances.end())(random_);
      active[first + n] = true;
      chances[n] = 0;
    }
  }
}

}  // namespace grantfree
