#include <algorithm>
#include <array>

#include "grantfree/monitor.hpp"
#include "theory/arguments.hpp"
#include "theory/curve.hpp"
#include "theory/parameter.hpp"
#include "theory/report.hpp"
#include "theory/search.hpp"

namespace grantfree {
namespace {

struct Cell {
  double amp_nmse = 0, bayes_nmse = 0;
  bool optimal = true, unique = true, converged = true;
};

Cell isotropic_cell(const Curve& curve, double pilot_length) {
  const auto crossings = curve.fixed_points(pilot_length);
  const auto best = std::ranges::max_element(crossings, {}, &Curve::Crossing::free_entropy);
  return {crossings.back().nmse, best->nmse, &*best == &crossings.back(), crossings.size() == 1};
}

Cell general_cell(const Model& model, const Blocks& blocks, double pilot_length) {
  Cell cell;
  std::vector<Solution> amp, bayes;
  for (const auto& block : blocks) {
    Phase phase = phase_of(*block, pilot_length);
    cell.optimal = cell.optimal && phase.optimal;
    cell.unique = cell.unique && phase.unique;
    cell.converged = cell.converged && phase.amp.converged() && phase.bayes.converged();
    amp.push_back(std::move(phase.amp));
    bayes.push_back(std::move(phase.bayes));
  }
  cell.amp_nmse = report(model, blocks, amp).nmse;
  cell.bayes_nmse = report(model, blocks, bayes).nmse;
  return cell;
}

/// Walks the grid with the parameters nested by what a change of them costs: a new model for
/// antennas and activity, only a new curve for the power, and nothing for the pilot length.
class Grid {
 public:
  Grid(const Axis& rows, const Axis& columns) : axes_{&rows, &columns} {
    const Index height = rows.values.size(), width = columns.values.size();
    diagram.amp_nmse = diagram.bayes_nmse = Matrix<double>::Zero(height, width);
    diagram.optimal = diagram.unique = diagram.converged = Matrix<bool>::Zero(height, width);
  }

  void fill(const Model& model) {
    for_models(model, Parameter::antennas, [&](const Model& sized) {
      for_models(sized, Parameter::activity, [&](const Model& loaded) {
        if (loaded.isotropic()) return fill_isotropic(loaded);
        for_models(loaded, Parameter::power, [&](const Model& powered) { fill_general(powered); });
      });
    });
  }

  PhaseDiagram diagram;

 private:
  /// Visits the values of the parameter's axis, or the model's own value if it has none.
  void for_values(const Model& model, Parameter parameter,
                  const std::function<void(double)>& visit) {
    for (const int a : {0, 1}) {
      if (axes_[a]->parameter != parameter) continue;
      for (at_[a] = 0; at_[a] < axes_[a]->values.size(); ++at_[a]) visit(axes_[a]->values[at_[a]]);
      return;
    }
    visit(value_of(model, parameter));
  }

  void for_models(const Model& model, Parameter parameter,
                  const std::function<void(const Model&)>& visit) {
    for_values(model, parameter, [&](double value) {
      visit(value == value_of(model, parameter) ? model : vary(model, parameter, value));
    });
  }

  void fill_isotropic(const Model& model) {
    LoadTable table(*partition(model)[0]);
    for_values(model, Parameter::power, [&](double power) {
      const Curve curve(table, power);
      for_values(model, Parameter::pilot_length,
                 [&](double length) { store(isotropic_cell(curve, length)); });
    });
  }

  void fill_general(const Model& model) {
    const Blocks blocks = partition(model);
    for_values(model, Parameter::pilot_length,
               [&](double length) { store(general_cell(model, blocks, length)); });
  }

  void store(const Cell& cell) {
    diagram.amp_nmse(at_[0], at_[1]) = cell.amp_nmse;
    diagram.bayes_nmse(at_[0], at_[1]) = cell.bayes_nmse;
    diagram.optimal(at_[0], at_[1]) = cell.optimal;
    diagram.unique(at_[0], at_[1]) = cell.unique;
    diagram.converged(at_[0], at_[1]) = cell.converged;
    Monitor::report(++stored_ / double(diagram.converged.size()));
  }

  std::array<const Axis*, 2> axes_;
  std::array<Index, 2> at_{};
  Index stored_ = 0;
};

/// Refuses a bad value before the work starts.
void check(const Model& model, const Axis& axis) {
  const char* name = name_of(axis.parameter);
  require(axis.values.size() > 0, name, " is empty; expected at least one value");
  require(axis.values.allFinite(), name, " holds NaN or infinity; expected finite values");
  for (const double value : {axis.values.minCoeff(), axis.values.maxCoeff()}) {
    if (axis.parameter == Parameter::pilot_length) {
      require_within(name, value, 1e-6, limits::pilot_length);
    } else {
      vary(model, axis.parameter, value);
    }
  }
}

}  // namespace

PhaseDiagram phase_diagram(const Model& model, const Axis& rows, const Axis& columns) {
  require(rows.parameter != columns.parameter, "both axes are ", name_of(rows.parameter),
          "; expected two different parameters");
  check(model, rows);
  check(model, columns);
  require_count("the number of points", rows.values.size() * columns.values.size(), 10'000'000);
  Grid grid(rows, columns);
  grid.fill(model);
  return std::move(grid.diagram);
}

}  // namespace grantfree
