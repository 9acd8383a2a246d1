#include "receiver/gaussian/joint_likelihood.hpp"

#include <cmath>

#include "numerics/contour.hpp"

namespace grantfree::receiver {
namespace {

using namespace tuning::joint;

std::vector<Index> first_modes(const ChannelPrior& prior) {
  std::vector<Index> first{0};
  for (const GroupChannels& group : prior.groups) first.push_back(first.back() + prior.rank(group));
  return first;
}

Index most_unknowns(const ChannelPrior& prior) {
  Index all = 0;
  for (const GroupChannels& group : prior.groups) all += group.count * prior.rank(group);
  return std::min(all, unknowns);
}

}  // namespace

JointLikelihood::JointLikelihood(const Context& context, const ChannelPrior& prior)
    : pilots_(context.pilots),
      algebra_(context.algebra<double>()),
      first_mode_(first_modes(prior)),
      modes_(first_mode_.back(), prior.antennas),
      most_(most_unknowns(prior)),
      heard_place_(modes_.height()),
      gathered_(most_, pilots_.length()),
      outputs_(most_, prior.antennas),
      pilot_gram_(most_, most_),
      mode_gram_(most_, most_),
      system_(most_ + 1, most_ + 1) {
  for (Index g = 0; const GroupChannels& group : prior.groups) {
    modes_.matrix().middleRows(first_mode_[g++], prior.rank(group)) =
        prior.factor(group).transpose();
  }
  strength_ = modes_.matrix().rowwise().squaredNorm();
  devices_.reserve(most_);
  heard_.reserve(most_);
  unknowns_.reserve(most_);
}

bool JointLikelihood::list_unknowns(const Prior& prior, const Eigen::VectorXd& probability) {
  devices_.clear();
  heard_.clear();
  unknowns_.clear();
  std::ranges::fill(heard_place_, -1);
  for (Id n = 0; n < prior.devices(); ++n) {
    if (probability[n] <= least_probability) continue;
    const Id g = prior.channels.group_of[n];
    const double snr = probability[n] * prior.channels.gain[n] / prior.noise;
    for (Index mode = first_mode_[g]; mode < first_mode_[g + 1]; ++mode) {
      if (snr * strength_[mode] <= least_snr) continue;
      if (std::ssize(unknowns_) == most_) return false;
      if (devices_.empty() || devices_.back() != n) devices_.push_back(n);
      if (heard_place_[mode] < 0) {
        heard_place_[mode] = std::ssize(heard_);
        heard_.push_back(Id(mode));
      }
      unknowns_.push_back({std::ssize(devices_) - 1, mode, std::sqrt(snr)});
    }
  }
  return true;
}

std::optional<double> JointLikelihood::operator()(const Slot& slot, const Prior& prior,
                                                  const Eigen::VectorXd& probability) {
  if (!list_unknowns(prior, probability)) return {};
  const Index size = std::ssize(unknowns_), devices = std::ssize(devices_),
              heard = std::ssize(heard_);
  const double energy = slot.energy / prior.noise;
  if (size == 0) return -energy;
  const Rows<double> pilots = pilots_.gather(devices_, gathered_);
  algebra_.dots({.a = pilots, .b = slot.received, .c = outputs_.top(devices)});
  algebra_.dots({.a = pilots, .b = pilots, .c = pilot_gram_.top(devices).left(devices)});
  algebra_.dots(
      {.a = modes_.pick(heard_), .b = modes_.pick(heard_), .c = mode_gram_.top(heard).left(heard)});

  // With Y as one more column of H, the square of the last pivot is 1 + Y^H K^-1 Y.
  for (Index i = 0; i < size; ++i) {
    const Unknown& a = unknowns_[i];
    const Complex *by_pilot = pilot_gram_[a.place], *by_mode = mode_gram_[heard_place_[a.mode]];
    for (Index j = i; j < size; ++j) {
      const Unknown& b = unknowns_[j];
      system_[i][j] =
          a.amplitude * b.amplitude * times(by_pilot[b.place], by_mode[heard_place_[b.mode]]);
    }
    system_[i][size] = a.amplitude / std::sqrt(prior.noise) *
                       modes_.matrix().row(a.mode).dot(outputs_.matrix().row(a.place));
  }
  system_[size][size] = energy;
  const Rows<double> system = system_.top(size + 1).left(size + 1);
  algebra_.factorize({.gram = system, .shift = 1, .root = system});
  return -Eigen::numext::abs2(system_[size][size]) -
         2 * system_.matrix().diagonal().head(size).real().array().log().sum();
}

}  // namespace grantfree::receiver
