#include "theory/search.hpp"

#include <algorithm>
#include <deque>

#include "model/require.hpp"
#include "theory/curve.hpp"

namespace grantfree {
namespace {

using Eigen::ArrayXd;

/// Finds the fixed points of a block. State evolution preserves the order of matrices, so all of
/// them lie between its limits from the informed and the uninformed start.
class Search {
 public:
  Search(const Block& block, double pilot_length)
      : Search(block, amp_fixed_point(block, pilot_length),
               relax(block, pilot_length, block.informed())) {}

  Search(const Block& block, Solution amp, Solution informed)
      : block_(block), pilot_length_(amp.pilot_length) {
    add(std::move(amp));
    if (known(informed)) return;
    add(informed.converged() ? std::move(informed)
                             : relax(block, pilot_length_, std::move(informed.point)));
    if (unique()) return;
    if (block.scalar()) {
      add_from_curve();
    } else {
      add_between_limits();
    }
  }

  /// Approaches the optimum by informing or uninforming one group at a time.
  Search& climb() {
    for (const Found* last = nullptr; searching() && last != &best();) {
      flip_groups(*(last = &best()));
    }
    return *this;
  }

  Search& exhaust() {
    if (!searching()) return *this;
    for (std::size_t done = 0; done < found_.size();) flip_groups(found_[done++]);
    add_saddles();
    return *this;
  }

  Phase phase() const {
    Solution bayes = best().solution;
    // A rival that has not converged might have won.
    for (const Found& rival : found_) {
      if (rival.solution.uncertainty > 1e-4) bayes.uncertainty = rival.solution.uncertainty;
    }
    return {found_[0].solution, std::move(bayes), &best() == &found_[0], unique()};
  }

  std::vector<Solution> take() {
    std::vector<Solution> solutions;
    solutions.reserve(found_.size());
    for (Found& found : found_) solutions.push_back(std::move(found.solution));
    return solutions;
  }

 private:
  struct Found {
    Solution solution;
    ArrayXd levels;
  };

  bool unique() const { return found_.size() == 1; }
  bool searching() const { return !unique() && !block_.scalar(); }

  const Found& best() const {
    return *std::ranges::max_element(found_, {}, [](auto& f) { return f.solution.free_entropy(); });
  }

  const Found* near(const ArrayXd& levels, double radius) const {
    const auto found = std::ranges::find_if(found_, [&](const Found& other) {
      return (other.levels - levels).abs().maxCoeff() < radius + 10 * other.solution.uncertainty;
    });
    return found == found_.end() ? nullptr : &*found;
  }

  const Found* known(const Solution& solution) const {
    return near(solution.point.levels(), 1e-6 + 10 * solution.uncertainty);
  }

  const Found& add(Solution solution) {
    if (const Found* same = known(solution)) return *same;
    ArrayXd levels = solution.point.levels();
    require(found_.size() < most_fixed_points, "model has too many fixed points; the limit is ",
            most_fixed_points);
    return found_.emplace_back(Found{std::move(solution), std::move(levels)});
  }

  /// The point where group m has shares[m] of its error in `b` and the rest of that in `a`.
  Point blend(const Found& a, const Found& b, const ArrayXd& shares) const {
    Flat noise = block_.identity();
    for (Index m = 0; m < shares.size(); ++m) {
      noise += ((1 - shares[m]) * block_.error(m, &a.solution.point.groups[m]) +
                shares[m] * block_.error(m, &b.solution.point.groups[m])) /
               pilot_length_;
    }
    return block_.at(noise);
  }

  /// The point that is this far from `better` to `worse` in log noise, from 0 to 1.
  Point between(const Found& better, const Found& worse, double way) const {
    const double length = distance(better.solution.point, worse.solution.point);
    const double share = std::expm1(way * length) / std::expm1(length);
    return blend(better, worse, ArrayXd::Constant(better.levels.size(), share));
  }

  void add_from_curve() {
    LoadTable table(block_);
    for (const auto& crossing : Curve(table).fixed_points(pilot_length_)) {
      Point start = block_.at(std::exp(crossing.log_noise) * block_.identity());
      if (!near(start.levels(), 1e-6)) add(polish(block_, pilot_length_, std::move(start)));
    }
  }

  /// Less noise informs the strongest devices first.
  void add_between_limits() {
    const Found &worst = found_[0], &best = found_[1];
    const int steps = 2 + static_cast<int>(2 * distance(best.solution.point, worst.solution.point));
    for (int step = 1; step < steps; ++step) {
      add(relax(block_, pilot_length_, between(best, worst, static_cast<double>(step) / steps)));
    }
  }

  /// Starts from `base` with one group as in `donor`, unless that looks like a known fixed point.
  void transplant(const Found& base, const Found& donor, Index group, bool stable_only) {
    ArrayXd levels = base.levels, shares = ArrayXd::Zero(levels.size());
    levels[group] = donor.levels[group];
    shares[group] = 1;
    if (near(levels, 0.02)) return;
    const Point start = blend(base, donor, shares);
    Solution solution =
        stable_only ? relax(block_, pilot_length_, start) : polish(block_, pilot_length_, start);
    if (stable_only || solution.converged()) add(std::move(solution));
  }

  void flip_groups(const Found& base) {
    for (Index group = 0; group < base.levels.size(); ++group) {
      // One device has no transition of its own.
      if (block_.groups()[group].cohort.devices == 1) continue;
      for (const int limit : {0, 1}) transplant(base, found_[limit], group, true);
    }
  }

  static bool below(const Found& a, const Found& b) {
    return &a != &b && (a.levels > b.levels - 1e-5).all();
  }

  /// Bisects for the edge between two basins, trying Newton's method from each point on the way.
  const Found* saddle_between(const Found& better, const Found& worse) {
    double low = 0, high = 1;
    for (int halving = 0; halving < 20; ++halving) {
      const double way = (low + high) / 2;
      const Point start = between(better, worse, way);
      if (Solution solution = polish(block_, pilot_length_, start); solution.uncertainty < 1e-4) {
        const Found& found = add(std::move(solution));
        if (below(better, found) && below(found, worse)) return &found;
      }
      const Point end = relax(block_, pilot_length_, start).point;
      const bool falls = distance(end, better.solution.point) < distance(end, worse.solution.point);
      (falls ? low : high) = way;
    }
    return nullptr;
  }

  /// A saddle separates neighbouring stable points. Weakly coupled groups can also sit on their
  /// saddles at the same time.
  void add_saddles() {
    std::vector<std::pair<const Found*, Index>> donors;
    const std::size_t stable_count = found_.size();
    for (std::size_t i = 0; i < stable_count; ++i) {
      for (std::size_t j = 0; j < stable_count; ++j) {
        const Found &better = found_[i], &worse = found_[j];
        const auto inside = [&](const Found& f) { return below(better, f) && below(f, worse); };
        if (!below(better, worse) || std::ranges::any_of(found_, inside)) continue;
        Index group = 0;
        (better.levels - worse.levels).maxCoeff(&group);
        if (const Found* saddle = saddle_between(better, worse)) {
          donors.emplace_back(saddle, group);
        }
      }
    }
    if (donors.size() < 2) return;
    for (std::size_t i = stable_count; i < found_.size(); ++i) {
      std::vector<std::pair<Index, double>> tried;
      for (const auto& [donor, group] : donors) {
        const std::pair<Index, double> choice{group, donor->levels[group]};
        const auto alike = [&](const auto& other) {
          return other.first == choice.first && std::abs(other.second - choice.second) < 0.3;
        };
        if (std::ranges::any_of(tried, alike)) continue;
        tried.push_back(choice);
        transplant(found_[i], *donor, group, false);
      }
    }
  }

  const Block& block_;
  double pilot_length_;
  std::deque<Found> found_;  // First AMP's, then the informed one. A deque keeps references valid.
};

}  // namespace

Solution amp_fixed_point(const Block& block, double pilot_length) {
  return relax(block, pilot_length, block.uninformed(pilot_length));
}

Phase phase_of(const Block& block, double pilot_length) {
  return Search(block, pilot_length).climb().phase();
}

Phase phase_of(const Block& block, Solution amp, Solution informed) {
  return Search(block, std::move(amp), std::move(informed)).climb().phase();
}

std::vector<Solution> leading_fixed_points(const Block& block, double pilot_length) {
  return Search(block, pilot_length).climb().take();
}

std::vector<Solution> all_fixed_points(const Block& block, double pilot_length) {
  return Search(block, pilot_length).exhaust().take();
}

}  // namespace grantfree
