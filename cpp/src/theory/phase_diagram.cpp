#include <algorithm>
#include <numeric>

#include "grantfree/monitor.hpp"
#include "theory/arguments.hpp"
#include "theory/parallel.hpp"
#include "theory/parameter.hpp"
#include "theory/phase_line.hpp"

namespace grantfree {
namespace {

/// A line is cut into runs of this many points: few enough to keep all their states, and so many
/// that the first, which starts from nothing, costs little.
constexpr Index longest_run = 256;

/// The order of an axis's values from hard to easy.
std::vector<Index> hardest_first(const Axis& axis) {
  std::vector<Index> order(axis.values.size());
  std::iota(order.begin(), order.end(), 0);
  const double sign = axis.parameter == Parameter::activity ? -1 : 1;
  std::ranges::sort(order, {}, [&](Index i) { return sign * axis.values[i]; });
  return order;
}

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

PhaseDiagram phase_diagram(const Model& model, const Axis& rows, const Axis& columns,
                           Index threads) {
  require(rows.parameter != columns.parameter, "both axes are ", name_of(rows.parameter),
          "; expected two different parameters");
  check(model, rows);
  check(model, columns);
  const Index height = rows.values.size(), width = columns.values.size();
  require_count("the number of points", height * width, 10'000'000);
  require_count("threads", threads, 1024);
  PhaseDiagram diagram;
  diagram.amp_nmse = diagram.bayes_nmse = Matrix<double>::Zero(height, width);
  diagram.optimal = diagram.unique = diagram.converged = Matrix<bool>::Zero(height, width);

  // Lines run along the parameter that is cheaper to change, which is the earlier in the enum.
  const bool by_rows = columns.parameter < rows.parameter;
  const Axis &outer = by_rows ? rows : columns, &inner = by_rows ? columns : rows;
  const std::vector<Index> order = hardest_first(inner);
  const Vector<double> sorted = inner.values(order);
  const auto store = [&](Index line, Index at, const PhaseLine& cells) {
    for (const PhaseCell& cell : cells) {
      const Index along = order[at++], i = by_rows ? line : along, j = by_rows ? along : line;
      diagram.amp_nmse(i, j) = cell.energy > 0 ? cell.amp_error / cell.energy : 0;
      diagram.bayes_nmse(i, j) = cell.energy > 0 ? cell.bayes_error / cell.energy : 0;
      diagram.optimal(i, j) = cell.optimal;
      diagram.unique(i, j) = cell.unique;
      diagram.converged(i, j) = cell.converged;
    }
  };
  const Index lines = outer.values.size();

  if (PhaseTables tables(model); tables.possible() && outer.parameter == Parameter::power) {
    for (Index line = 0; line < lines; ++line) {
      store(line, 0, tables.line(inner.parameter, span_of(sorted), outer.values[line]));
      Monitor::report((line + 1.0) / lines);
    }
    return diagram;
  }
  const Index runs = (sorted.size() + longest_run - 1) / longest_run;
  in_parallel(lines * runs, threads, [&](Index job) {
    const Index line = job / runs, first = job % runs * longest_run;
    const auto values =
        span_of(sorted).subspan(first, std::min(longest_run, sorted.size() - first));
    const Model varied = vary(model, outer.parameter, outer.values[line]);
    PhaseTables tables(varied);
    const bool tabulated = tables.possible() && inner.parameter != Parameter::activity;
    store(line, first,
          tabulated ? tables.line(inner.parameter, values)
                    : continued_line(varied, inner.parameter, values));
  });
  return diagram;
}

}  // namespace grantfree
