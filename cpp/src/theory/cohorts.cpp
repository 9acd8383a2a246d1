#include "theory/cohorts.hpp"

#include "model/require.hpp"

namespace grantfree {
namespace {

bool uniform(const Group& group) {
  return group.device_activity.size() == 0 && group.link_gain->size() == 0 &&
         group.device_covariance->empty();
}

Index single_devices(const Model& model) {
  Index count = 0;
  for (const Group& group : model.groups()) count += uniform(group) ? 0 : group.devices;
  return count;
}

/// One choice is no grid.
bool on_grid(const Model& model) { return model.signature().grid && model.choices() > 1; }

}  // namespace

Eigen::VectorBlock<const Vector<double>> Cohort::gain(const Model& model) const {
  const Vector<double>& all = model.groups()[group].gain;
  return all.size() == 1 ? all.segment(0, 1) : all.segment(first, devices);
}

bool covers(const Model& model, bool per_group) {
  if (on_grid(model) || std::ssize(model.paths()) > limits::theory_paths) return false;
  const Index single = single_devices(model), points = std::ssize(model.access_points());
  if (per_group) return single == 0 && points == 1;
  return single <= limits::theory_devices && single * points <= limits::theory_links;
}

std::vector<Cohort> cohorts_of(const Model& model) {
  require(!on_grid(model), "the model's ", model.choices(),
          " choices are points of a grid, such as offsets; the theory covers only paths and "
          "unrelated choices, so simulate this model instead");
  require(std::ssize(model.paths()) <= limits::theory_paths, "paths has ", model.paths().size(),
          " shares; the theory's limit is ", limits::theory_paths);
  require(covers(model), single_devices(model),
          " devices have their own activity, covariance or gains at ", model.access_points().size(),
          " access_points; the theory's limits are ", limits::theory_devices, " such devices and ",
          limits::theory_links, " links");
  std::vector<Cohort> cohorts;
  for (Index g = 0; const Group& group : model.groups()) {
    const Index size = uniform(group) ? group.devices : 1;
    for (Index first = 0; first < group.devices; first += size) {
      cohorts.push_back({g, first, size, group.activity_of(first)});
    }
    ++g;
  }
  return cohorts;
}

}  // namespace grantfree
