#include "theory/loads.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "theory/crowd.hpp"
#include "theory/search.hpp"

namespace grantfree {
namespace {

// These three are in standard deviations of the level.
/// Heavier slots are rarer than one in a billion.
constexpr double heaviest = 6;
/// Lighter slots are one in forty, and they make fewer errors than any other.
constexpr double lightest = -2;
/// Rounding the level to this step overstates a rate of 1e-4 by at most 6 %.
constexpr double step = 1.0 / 3;

/// A step is halved while its length times the change of log SNR across it exceeds this, which
/// places a jump of 20 dB to within 0.02 standard deviations.
constexpr double finest_area = 0.1;
/// The relative error of each load's noise: far less than that of the rounding above.
constexpr double load_tolerance = 3e-3;
/// A load that is less probable than this changes no rate that the others resolve.
constexpr double negligible = 1e-12;

/// A slot with `factor` times the mean load is a large system with the pilot length T / factor.
/// This solves a block from heavy loads to light ones. State evolution keeps the order of matrices,
/// so AMP's fixed point at one load is a start from which it finds AMP's at any lighter load.
class Descent {
 public:
  Descent(const Traffic& traffic, const Block& block, Estimator estimator)
      : traffic_(traffic),
        block_(block),
        estimator_(estimator),
        loads_(block.groups().size()),
        heavier_(loads_.size()) {}

  std::vector<std::vector<Load>> run(const Point& mean) {
    State last = from_scratch(top_of(Crowd(traffic_, block_, mean, 1)));
    // More noise leaves fewer devices that matter, whose number varies more.
    while (next_level(top_of(last.crowd), last.crowd) > last.level) {
      last = from_scratch(top_of(last.crowd));
    }
    for (double level; (level = next_level(last.level, last.crowd)) < last.level;) {
      State next = solve(level, last.amp);
      descend(last, next);
      last = std::move(next);
    }
    record(last, -std::numeric_limits<double>::infinity());
    return std::move(loads_);
  }

 private:
  struct State {
    double level;
    Point amp;
    Eigen::ArrayXd log_snr;  // Of each group, with the estimator that is asked for.
    Crowd crowd;
  };

  static double factor_at(double level) {
    return std::max(std::pow(level, 1 / LoadLaw::power), negligible);
  }

  static double top_of(const Crowd& crowd) {
    double top = 0;
    for (const LoadLaw& law : crowd.laws) top = std::max(top, law.level_at(heaviest));
    return top;
  }

  /// The longest step down that suits every group. It is no step once they are all served.
  static double next_level(double level, const Crowd& crowd) {
    double next = -std::numeric_limits<double>::infinity();
    for (const LoadLaw& law : crowd.laws) {
      if (level <= law.level_at(lightest)) continue;
      next = std::max(next, std::min(level - step * law.deviation, law.level_at(heaviest)));
    }
    return std::isinf(next) ? level : std::max(next, 0.0);
  }

  State from_scratch(double level) const {
    return solve(level, block_.uninformed(traffic_.pilot_length / factor_at(level)));
  }

  State solve(double level, const Point& heavier) const {
    const double length = traffic_.pilot_length / factor_at(level);
    const Solution amp = relax(block_, length, heavier, load_tolerance);
    const auto informed = [&] { return relax(block_, length, block_.informed(), load_tolerance); };
    const Point point =
        estimator_ == Estimator::amp ? amp.point : phase_of(block_, amp, informed()).bayes.point;
    return {level, amp.point, point.levels(), Crowd(traffic_, block_, point, factor_at(level))};
  }

  /// Records `heavy`, and any states that are needed between the two.
  void descend(const State& heavy, const State& light) {
    const double between = (heavy.level + light.level) / 2;
    const Eigen::ArrayXd changes = (heavy.log_snr - light.log_snr).abs();
    for (Index m = 0; m < changes.size(); ++m) {
      const LoadLaw& law = heavy.crowd.laws[m];
      const double length = std::min(heavy.level, law.level_at(heaviest)) -
                            std::max(light.level, law.level_at(lightest));
      if (length / law.deviation * changes[m] > finest_area) {
        const State middle = solve(between, heavy.amp);
        descend(heavy, middle);
        descend(middle, light);
        return;
      }
    }
    record(heavy, between);
  }

  /// The state stands for all slots above this level that no heavier state stands for.
  void record(const State& state, double level) {
    for (std::size_t m = 0; m < loads_.size(); ++m) {
      const double probability = state.crowd.laws[m].probability_above(level) - heavier_[m];
      if (probability < negligible) continue;
      loads_[m].emplace_back(state.crowd.loads[m]).probability = probability;
      heavier_[m] += probability;
    }
  }

  const Traffic& traffic_;
  const Block& block_;
  Estimator estimator_;
  std::vector<std::vector<Load>> loads_;
  std::vector<double> heavier_;  // The probability of each group's loads so far.
};

}  // namespace

std::vector<std::vector<Load>> finite_loads(const Traffic& traffic, const Block& block,
                                            const Solution& mean, Estimator estimator) {
  return Descent(traffic, block, estimator).run(mean.point);
}

}  // namespace grantfree
