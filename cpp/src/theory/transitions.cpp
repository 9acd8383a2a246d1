#include <algorithm>
#include <deque>
#include <limits>
#include <optional>

#include "grantfree/phases.hpp"
#include "numerics/roots.hpp"
#include "theory/curve.hpp"
#include "theory/search.hpp"

namespace grantfree {
namespace {

/// The highest free entropy on each side of a transition.
struct Contest {
  void enter(bool is_better, double free_entropy) {
    double& side = is_better ? better : worse;
    side = std::max(side, free_entropy);
  }
  double lead() const { return better - worse; }

  double better = std::numeric_limits<double>::lowest(), worse = better;
};

/// Where the better side's lead, which rises with the pilot length, is zero.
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
      Contest contest;
      for (const auto& crossing : curve.fixed_points(pilot_length)) {
        if (crossing.branch % 2 == 0) contest.enter(crossing.branch <= i, crossing.free_entropy);
      }
      return contest.lead();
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
    for (const BlockGroup& group : block_.groups()) {
      if (group.gains.energy() > 0) start = std::min(start, group.gains.activity / 10);
    }
    auto jump = next_rise(amp_fixed_point(block_, std::max(start, 1e-30)));
    for (; jump; jump = next_rise(jump->after)) rises_.push_back(*jump);

    std::vector<Transition> found;
    while (found.size() < rises_.size()) found.push_back(close_loop(rises_[found.size()]));
    return found;
  }

 private:
  struct Jump {
    Eigen::ArrayXd rise() const { return after.point.levels() - before.point.levels(); }
    /// The group whose SNR gains most.
    Index leader() const {
      Index group = 0;
      rise().maxCoeff(&group);
      return group;
    }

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

  /// At a very high SNR, a continuous rise can be steeper than the bisection resolves.
  bool irreversible(const Jump& jump) const {
    const Solution back = follow(jump.after, jump.before.pilot_length * (1 - 1e-6));
    return back.point.levels()[jump.leader()] > jump.before.point.levels()[jump.leader()];
  }

  std::optional<Jump> next_rise(Solution state) const {
    while (distance(state.point, noiseless_) > least_jump) {
      Solution next = follow(state, state.pilot_length * stride);
      auto jump = locate(state, next);
      if (jump && irreversible(*jump)) return jump;
      state = std::move(jump ? jump->after : next);
    }
    return {};
  }

  /// A fall may land on a branch that AMP jumps over, and whose end is a transition of its own.
  void explore(const Solution& landing) {
    const auto jump = next_rise(landing);
    if (!jump) return;
    const Index leader = jump->leader();
    const auto same = [&](const Jump& known) {
      const double apart =
          known.before.point.levels()[leader] - jump->before.point.levels()[leader];
      return known.rise()[leader] > least_jump && std::abs(apart) < least_jump;
    };
    if (std::ranges::none_of(rises_, same)) rises_.push_back(*jump);
  }

  Transition close_loop(const Jump& up) {
    const Index leader = up.leader();
    const Eigen::ArrayXd edge = up.before.point.levels();

    // Other groups may fall back first; the loop closes when the one that jumped does.
    Solution better = up.after;
    std::optional<Jump> down;
    while (better.point.levels()[leader] > edge[leader]) {
      if (down) explore(better);
      Solution next = follow(better, better.pilot_length / stride);
      down = locate(better, next);
      better = down ? down->after : std::move(next);
    }
    const double amp = up.before.pilot_length;
    const Solution& last = down ? down->before : better;
    const double appears = std::min(last.pilot_length, amp);
    const double divide = (edge[leader] + last.point.levels()[leader]) / 2;
    const auto lead = [&](double pilot_length) {
      std::vector<Solution> rivals = leading_fixed_points(block_, pilot_length);
      rivals.push_back(follow(up.before, pilot_length));
      rivals.push_back(follow(last, pilot_length));
      Contest contest;
      for (const Solution& rival : rivals) {
        contest.enter(rival.point.levels()[leader] > divide, rival.free_entropy());
      }
      return contest.lead();
    };
    // Near a threshold, the pilot length is off by the square of the error in the noise.
    const bool converged = down && std::max(up.before.uncertainty, last.uncertainty) < 1e-3;
    return {appears, break_even(lead, appears, amp), amp,
            std::exp(noiseless_.levels()[leader] - edge[leader]), converged};
  }

  const Block& block_;
  Point noiseless_;
  std::deque<Jump> rises_;  // A deque keeps references valid as it grows.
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
