#include "receiver/learning/across_slots.hpp"

#include <bit>
#include <cmath>
#include <utility>

#include "model/require.hpp"
#include "receiver/tuning.hpp"

namespace grantfree::receiver {

using namespace tuning::learning;

Learner::Learner(const Model& model, const Learning& wanted)
    : wanted_(wanted),
      devices_(model.devices()),
      antennas_(model.antennas()),
      points_(std::ssize(model.access_points())) {
  const Index size = 1 + (points_ + 1) * devices_ + std::ssize(model.groups()) * group_size();
  require(size <= limits::elements, "learning these covariances takes ", size,
          " elements; the limit is ", limits::elements);
  state_.setZero(size);
  for (Index n = 0; const Group& group : model.groups()) {
    for (Index i = 0; i < group.devices; ++i, ++n) {
      for (Index l = 0; l < points_; ++l) gain(n, l) = group.gain_of(i, l);
    }
  }
}

Learner::Sums Learner::sums(Index group) {
  double* const at = state_.data() + 1 + (points_ + 1) * devices_ + group * group_size();
  return {at[0],
          at[1],
          {at + 2, antennas_},
          {reinterpret_cast<Complex*>(at + 2 + antennas_), antennas_, antennas_}};
}

void Learner::observe(const Model& model, Index g, Index device, double probability,
                      const Vector<Complex>& channel, double noise) {
  const Group& group = model.groups()[g];
  const Matrix<Complex>& factor = model.factor(g, device - model.first_device(g));
  const double assumed = group.gain_of(device - model.first_device(g));
  double trace = 0, error = 0;
  for (Index i = 0; i < (group.isotropic() ? antennas_ : factor.cols()); ++i) {
    const double mode = group.isotropic() ? 1 : factor.col(i).squaredNorm();
    const double unknown = noise / (noise + assumed * mode);
    trace += mode;
    error += assumed * mode * unknown;
    if (wanted_.covariance) sums(g).error[i] += probability * unknown;
  }
  if (assumed * trace == 0) return;

  if (wanted_.gain) {
    visits(device) += probability;
    gain(device) += step(device, probability, antennas_) *
                    ((channel.squaredNorm() + error) / trace - gain(device));
  }
  if (wanted_.covariance) {
    // While a gain is still far off, its device would swamp the others.
    const double scale = wanted_.gain ? gain(device) : assumed;
    Sums total = sums(g);
    total.weight += probability;
    for (Index m = 0; m < antennas_; ++m) {
      total.outer.row(m) += (probability / scale * channel[m]) * channel.adjoint();
    }
  }
}

void Learner::observe(const Model& model, Index g, Index device, double probability,
                      const Vector<Complex>& channel, const Eigen::VectorXd& noise) {
  visits(device) += probability;
  for (Index l = 0; l < points_; ++l) {
    const Index antennas = model.access_points()[l].antennas;
    const double energy = channel.segment(model.first_antenna(l), antennas).squaredNorm();
    if (energy == 0) continue;
    const double assumed = model.groups()[g].gain_of(device - model.first_device(g), l);
    const double seen = energy / double(antennas) + assumed * (noise[l] / (noise[l] + assumed));
    gain(device, l) += step(device, probability, antennas) * (seen - gain(device, l));
  }
}

double Learner::step(Index device, double probability, Index antennas) {
  // The stated gain weighs as much as one antenna of one slot.
  return probability / std::pow(std::max(1.0, visits(device)) + 1.0 / antennas, gain_forgetting);
}

bool Learner::end_slot() {
  const auto count = static_cast<std::uint64_t>(slots() += 1);
  return count % std::clamp<std::uint64_t>(std::bit_floor(count) / updates_per_octave, 1,
                                           longest_wait) ==
         0;
}

Model Learner::estimate(const Model& model) {
  std::vector<Group> groups = model.groups();
  for (Index g = 0; g < std::ssize(groups); ++g) {
    if (wanted_.covariance) groups[g].covariance = estimate_covariance(model, g);
    if (wanted_.gain) estimate_gains(groups[g], model.first_device(g));
  }
  return model.with_groups(std::move(groups));
}

void Learner::estimate_gains(Group& group, Index first_device) {
  const Matrix<double> gains =
      Eigen::Map<Matrix<double>>(&gain(first_device), group.devices, points_ + 1).leftCols(points_);
  group.gain.setOnes(1);
  group.link_gain = gains;
}

Matrix<Complex> Learner::estimate_covariance(const Model& model, Index g) {
  const Group& group = model.groups()[g];
  const Matrix<Complex> identity = Matrix<Complex>::Identity(antennas_, antennas_);
  const Matrix<Complex>& factor = group.isotropic() ? identity : model.factor(g);
  const Matrix<Complex>& old = group.isotropic() ? identity : group.covariance;
  Sums total = sums(g);
  if (total.weight == 0) return group.covariance;

  const Matrix<Complex> weighted = factor * total.error.head(factor.cols()).asDiagonal();
  const Matrix<Complex> fresh = (total.outer + weighted * factor.adjoint()) * (1 / total.weight);
  // The stated covariance weighs as much as one sample per antenna.
  const double step = std::pow(total.weight / (total.weight + total.earlier_weight + antennas_),
                               covariance_forgetting);
  const double floor =
      covariance_floor * antennas_ / (total.weight + total.earlier_weight + antennas_);
  Matrix<Complex> covariance =
      (1 - step) * old + step * (fresh + floor * fresh.trace().real() / antennas_ * identity);
  if (wanted_.gain) covariance *= old.trace().real() / covariance.trace().real();

  total.earlier_weight += std::exchange(total.weight, 0);
  total.error.setZero();
  total.outer.setZero();
  return covariance;
}

void Learner::restore(const Vector<double>& state) {
  require(state.size() == state_.size(), "state has ", state.size(), " values; expected ",
          state_.size());
  state_ = state;
}

}  // namespace grantfree::receiver
