#include "design/rehearsal.hpp"

#include <algorithm>
#include <array>

#include "design/slots.hpp"
#include "grantfree/monitor.hpp"
#include "grantfree/receiver.hpp"

namespace grantfree {
namespace {

using Eigen::ArrayXd;

/// Errors come in bursts, and fewer slots than this could miss them all.
constexpr Index fewest_slots = 600;
/// These, or this much work, take a few seconds.
constexpr double most_slots = 4000, most_work = 1.5e9;
/// A standard error of this share of the target tells a rate of 1.5 times the target from it.
constexpr double precision = 0.15;
/// Setting up a receiver costs about as much as a few slots.
constexpr Index slots_per_pilots = 25;

double affordable_slots(const Model& model) {
  const double length = model.pilot_length();
  // Correlated groups have a covariance over the pilot symbols for each antenna, networks for each
  // point.
  const double layers = model.isotropic() ? std::ssize(model.access_points()) : model.antennas();
  const double work =
      model.devices() * model.columns() * length * (model.antennas() + length * layers);
  return most_work / work;
}

/// For each group, the weighted errors over the weighted chances to err.
class Rate {
 public:
  Rate(Index groups, double target)
      : target_(target),
        errors_(ArrayXd::Zero(groups)),
        squares_(errors_),
        chances_(errors_ + 1e-300) {}

  void add(Index group, double weight, Index errors, Index chances) {
    errors_[group] += weight * errors;
    squares_[group] += std::pow(weight * errors, 2);
    chances_[group] += weight * chances;
  }

  /// Whether every rate is precise, or is three standard errors from the target.
  bool clear() const {
    return (deviation() <= ((mean() - target_).abs() / 3).max(precision * target_)).all();
  }

  /// A few slots can show that, though not the opposite.
  bool clearly_missed() const { return (mean() - 3 * deviation() > target_).any(); }

  ArrayXd at_least() const { return mean() - deviation(); }

 private:
  ArrayXd mean() const { return errors_ / chances_; }
  ArrayXd deviation() const { return squares_.sqrt() / chances_; }

  double target_;
  ArrayXd errors_, squares_, chances_;
};

}  // namespace

double room_to_rehearse(const Model& model) { return affordable_slots(model) / fewest_slots; }

Rehearsal rehearse(const Model& model, const std::vector<Index>& active,
                   const ReceiverOptions& options, double missed_detection, double false_alarm,
                   double wrong_choice) {
  const Index groups = std::ssize(model.groups());
  std::array rates{Rate(groups, missed_detection), Rate(groups, false_alarm),
                   Rate(groups, wrong_choice)};
  auto& [misses, alarms, mistakes] = rates;
  Slots slots(model, active);
  Detection found;
  const double most = std::min(most_slots, affordable_slots(model));
  for (Index done = 0; done < most; done += slots_per_pilots) {
    if (std::ranges::any_of(rates, &Rate::clearly_missed)) break;
    if (done >= fewest_slots && std::ranges::all_of(rates, &Rate::clear)) break;
    slots.draw_pilots();
    Receiver receiver(model, slots.pilots, options);
    for (Index slot = 0; slot < slots_per_pilots; ++slot) {
      Monitor::report((done + slot) / most);
      slots.draw();
      receiver.detect(slots.received, found);
      for (Index g = 0; g < groups; ++g) {
        const Index first = model.first_device(g), devices = model.groups()[g].devices;
        const auto sent = slots.active.segment(first, devices).array();
        const auto heard = found.active.segment(first, devices).array();
        misses.add(g, slots.weight, (sent && !heard).count(), sent.count());
        alarms.add(g, slots.weight, (heard && !sent).count(), devices - sent.count());
        const auto wrong = (found.choice - slots.choice).segment(first, devices).array() != 0;
        mistakes.add(g, slots.weight, (sent && wrong).count(), sent.count());
      }
    }
  }
  return {misses.at_least(), alarms.at_least(), mistakes.at_least()};
}

}  // namespace grantfree
