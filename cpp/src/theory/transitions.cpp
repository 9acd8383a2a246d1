#include <algorithm>
#include <limits>
#include <optional>

#include "grantfree/phases.hpp"
#include "model/roots.hpp"
#include "theory/curve.hpp"
#include "theory/search.hpp"

namespace grantfree {
namespace {

/// Where the better branch's lead in free entropy, which rises with the pilot length, is zero.
template <class Lead>
double break_even(const Lead& lead, double appears, double amp) {
  // At the ends themselves, rounding decides whether a branch exists.
  const double margin = std::min(1e-8 * amp, (amp - appears) / 4);
  const Sample low{appears + margin, lead(appears + margin)},
      high{amp - margin, lead(amp - margin)};
  if (low.value >= 0) return appears;
  if (high.value <= 0) return amp;
  return bracketed_root(lead, low, high, 1e-10 * amp);
}

std::vector<Transition> from_curve(const Block& block) {
  LoadTable table(block);
  const Curve curve(table);
  const std::vector<double>& turns = curve.turning_points();
  std::vector<Transition> found;
  for (std::size_t i = 0; i + 1 < turns.size(); i += 2) {
    const auto lead = [&](double pilot_length) {
      double better = std::numeric_limits<double>::lowest(), worse = better;
      for (const auto& crossing : curve.fixed_points(pilot_length)) {
        double& side = crossing.branch <= i ? better : worse;
        if (crossing.branch % 2 == 0) side = std::max(side, crossing.free_entropy);
      }
      return better - worse;
    };
    const double appears = curve.pilot_length(turns[i]), amp = curve.pilot_length(turns[i + 1]);
    found.push_back({appears, break_even(lead, appears, amp), amp, std::exp(turns[i + 1])});
  }
  return found;
}

/// A block with a matrix for its noise has no explicit curve. Instead, this follows AMP's fixed
/// point up in pilot length until it jumps, and the new one back down until that does.
class Hysteresis {
 public:
  explicit Hysteresis(const Block& block) : block_(block), noiseless_(block.informed()) {}

  std::vector<Transition> transitions() {
    // Nothing jumps while there is far less than a pilot symbol for one device's activity.
    double start = 1;
    for (const Member& member : block_.members()) {
      if (member.population.energy() > 0) start = std::min(start, member.population.activity / 10);
    }
    std::vector<Transition> found;
    Solution state = amp_fixed_point(block_, std::max(start, 1e-30));
    while (distance(state.point, noiseless_) > least_jump) {
      Solution next = follow(state, state.pilot_length * stride);
      if (auto jump = locate(state, next)) {
        found.push_back(close_loop(*jump));
        next = std::move(jump->after);
      }
      state = std::move(next);
    }
    return found;
  }

 private:
  struct Jump {
    Solution before, after;
  };

  static constexpr double least_jump = 0.25, stride = 1.15;

  Solution follow(const Solution& from, double pilot_length) const {
    return relax(block_, pilot_length, from.point);
  }

  /// The first jump on the way, by bisection.
  std::optional<Jump> locate(const Solution& from, const Solution& to) const {
    if (distance(from.point, to.point) <= least_jump) return {};
    if (std::abs(to.pilot_length / from.pilot_length - 1) < 1e-7) return Jump{from, to};
    const Solution middle = follow(from, (from.pilot_length + to.pilot_length) / 2);
    auto jump = locate(from, middle);
    return jump ? jump : locate(middle, to);
  }

  Transition close_loop(const Jump& up) const {
    Index leader = 0;
    const Eigen::ArrayXd edge = up.before.point.levels();
    (up.after.point.levels() - edge).maxCoeff(&leader);

    // Other groups may fall back first; the loop closes when the one that jumped does.
    Solution better = up.after;
    std::optional<Jump> down;
    while (better.point.levels()[leader] > edge[leader]) {
      Solution next = follow(better, better.pilot_length / stride);
      down = locate(better, next);
      better = down ? down->after : std::move(next);
    }
    const double amp = up.before.pilot_length;
    const Solution& last = down ? down->before : better;
    const double appears = std::min(last.pilot_length, amp);
    const auto lead = [&](double pilot_length) {
      return follow(up.after, pilot_length).free_entropy() -
             follow(up.before, pilot_length).free_entropy();
    };
    // Near a threshold, the pilot length is off by the square of the error in the noise.
    const bool converged = down && std::max(up.before.uncertainty, last.uncertainty) < 1e-3;
    return {appears, break_even(lead, appears, amp), amp,
            std::exp(noiseless_.levels()[leader] - edge[leader]), converged};
  }

  const Block& block_;
  Point noiseless_;
};

}  // namespace

std::vector<Transition> transitions(const Model& model) {
  std::vector<Transition> all;
  for (const auto& block : partition(model)) {
    const auto found = block->scalar() ? from_curve(*block) : Hysteresis(*block).transitions();
    all.insert(all.end(), found.begin(), found.end());
  }
  for (Transition& transition : all) transition.noise *= model.noise_variance();
  std::ranges::sort(all, {}, &Transition::noise);
  return all;
}

}  // namespace grantfree
