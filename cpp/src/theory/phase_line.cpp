#include "theory/phase_line.hpp"

#include <algorithm>

#include "grantfree/monitor.hpp"
#include "theory/crowd.hpp"
#include "theory/search.hpp"

namespace grantfree {
namespace {

/// The recursion is close to linear over this relative change of the noise. If Newton's step is
/// shorter, and AMP's fixed point is about that far away, the step ends there.
constexpr double linear_range = 0.03;

/// One block at one point of a line.
struct Step {
  /// More power is the same as less thermal noise, so the noise keeps its ratio to the gains.
  Point start_from(const Step& other, const Point& point) const {
    return block == other.block ? point : block->at(power / other.power * block->identity(), point);
  }

  const Block* block;
  double length, power;
};

void add(const Block& block, const Phase& phase, PhaseCell& cell) {
  cell.optimal = cell.optimal && phase.optimal;
  cell.unique = cell.unique && phase.unique;
  cell.converged = cell.converged && phase.amp.converged() && phase.bayes.converged();
  for (std::size_t m = 0; m < block.groups().size(); ++m) {
    const BlockGroup& group = block.groups()[m];
    const Load amp = load_of(group, phase.amp.point.groups[m]);
    const Load bayes = phase.optimal ? amp : load_of(group, phase.bayes.point.groups[m]);
    cell.amp_error += amp.energy.dot(amp.error);
    cell.bayes_error += bayes.energy.dot(bayes.error);
    cell.energy += group.gains.energy() * amp.energy.sum();
  }
}

/// State evolution is monotone in every parameter. So AMP's fixed point is a start for AMP's at an
/// easier point, and the informed one is a start for the informed one at a harder point.
void follow(const std::vector<Step>& steps, PhaseLine& line) {
  std::vector<Solution> amp;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    amp.push_back(
        i == 0 ? amp_fixed_point(*step.block, step.length)
               : relax(*step.block, step.length, step.start_from(steps[i - 1], amp[i - 1].point)));
  }
  Point informed = steps.back().block->informed();
  for (std::size_t i = steps.size(); i-- > 0;) {
    const Step& step = steps[i];
    if (i + 1 < steps.size()) informed = step.start_from(steps[i + 1], informed);
    Solution best = relax(*step.block, step.length, std::move(informed), linear_range);
    const bool same = distance(best.point, amp[i].point) < 2 * best.uncertainty;
    best = same ? amp[i] : relax(*step.block, step.length, std::move(best.point));
    informed = best.point;
    add(*step.block, phase_of(*step.block, std::move(amp[i]), std::move(best)), line[i]);
  }
}

}  // namespace

PhaseTables::PhaseTables(const Model& model) : pilot_length_(model.pilot_length()) {
  for (const auto& block : partition(model)) {
    const auto scalar = block->as_scalar();
    if (!scalar) {
      tables_.clear();
      return;
    }
    tables_.emplace_back(*scalar);
    dimensions_.push_back(scalar->identity().squaredNorm());
  }
}

PhaseLine PhaseTables::line(Parameter along, std::span<const double> values, double power) {
  PhaseLine line(values.size());
  const bool powers = along == Parameter::power;
  for (std::size_t b = 0; b < tables_.size(); ++b) {
    const double energy = tables_[b].energy() * dimensions_[b];
    std::unique_ptr<Curve> curve;
    for (std::size_t i = 0; i < values.size(); ++i) {
      Monitor::poll();
      if (powers || !curve) curve = std::make_unique<Curve>(tables_[b], powers ? values[i] : power);
      const auto crossings = curve->fixed_points(powers ? pilot_length_ : values[i]);
      const auto best = std::ranges::max_element(crossings, {}, &Curve::Crossing::free_entropy);
      PhaseCell& cell = line[i];
      cell.energy += energy;
      cell.amp_error += energy * crossings.back().nmse;
      cell.bayes_error += energy * best->nmse;
      cell.optimal = cell.optimal && &*best == &crossings.back();
      cell.unique = cell.unique && crossings.size() == 1;
    }
  }
  return line;
}

PhaseLine continued_line(const Model& model, Parameter along, std::span<const double> values) {
  const bool lengths = along == Parameter::pilot_length;
  std::vector<Blocks> blocks;
  for (const double value : values.first(lengths ? 1 : values.size())) {
    Monitor::poll();
    blocks.push_back(partition(lengths ? model : vary(model, along, value)));
  }
  PhaseLine line(values.size());
  for (std::size_t b = 0; b < blocks[0].size(); ++b) {
    std::vector<Step> steps;
    steps.reserve(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      steps.push_back({blocks[lengths ? 0 : i][b].get(), lengths ? values[i] : model.pilot_length(),
                       along == Parameter::power ? values[i] : 1});
    }
    follow(steps, line);
  }
  return line;
}

}  // namespace grantfree
