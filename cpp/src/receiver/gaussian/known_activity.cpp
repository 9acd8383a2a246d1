#include "receiver/gaussian/known_activity.hpp"

#include <cmath>

#include "receiver/gaussian/layer_system.hpp"
#include "receiver/gaussian/linear_mmse.hpp"
#include "receiver/prior.hpp"

namespace grantfree::receiver {
namespace {

Matrix<Complex> at_one_point(const Context& context, const Model& model, const Slot& slot,
                             const Vector<bool>& active) {
  const Prior prior(model, context.pilots, tuning::bound::headroom);
  LinearMmse solver(context, prior.channels);
  Eigen::VectorXd power;
  prior.channels.weigh(active.cast<double>().array(), power);
  if (!solver.solve(slot, prior.noise, power, tuning::bound::tolerance,
                    tuning::bound::iterations)) {
    throw std::runtime_error("the known-activity estimate did not converge");
  }
  Matrix<Complex> estimate = Matrix<Complex>::Zero(active.size(), model.antennas());
  for (Index row = 0; const Id n : solver.devices()) {
    estimate.row(n) = std::sqrt(model.noise_variance()) / context.pilots.norm(n) *
                      solver.estimates().matrix().row(row++);
  }
  return estimate;
}

/// Each point's estimate is gain f^H K^-1 Y.
Matrix<Complex> at_each_point(const Context& context, const Model& model, const Slot& slot,
                              const Vector<bool>& active) {
  const Pilots& pilots = context.pilots;
  const Algebra<double> algebra = context.algebra<double>();
  std::vector<Id> present;
  for (Id n = 0; n < active.size(); ++n) {
    if (active[n]) present.push_back(n);
  }
  Matrix<Complex> estimate = Matrix<Complex>::Zero(active.size(), model.antennas());
  Eigen::VectorXd gain(active.size());
  for (Index l = 0; const auto& [antennas, noise] : model.access_points()) {
    for (Id n = 0; const Group& group : model.groups()) {
      for (Index i = 0; i < group.devices * model.columns(); ++i, ++n) {
        if (!active[n]) continue;
        gain[n] = group.gain_of(i / model.columns(), l) / model.noise_variance() *
                  std::pow(pilots.norm(n), 2);
      }
    }
    const Index first = model.first_antenna(l++), width = antennas;
    LayerSystem<double>::Workspace work(pilots.length(), width);
    LayerSystem<double> system(algebra, work, width);
    const Panel<double> outputs(tile_size, width);
    PerTile<double> values;
    system.reset(slot.received, first,
                 slot.resolvable(
                     noise / model.noise_variance(),
                     tuning::gaussian::rounding_margin * std::numeric_limits<double>::epsilon()));
    for_each_tile(present, [&](DeviceList tile) {
      std::ranges::transform(tile, values.begin(), [&](Id n) { return gain[n]; });
      system.add(pilots.gather(tile, work.pilots).height, values.data());
    });
    for_each_tile(present, [&](DeviceList tile) {
      const Index count = pilots.gather(tile, work.pilots).height;
      system.observe(count, values.data(), outputs.top(count));
      for (Index i = 0; const Id n : tile) {
        estimate.row(n).segment(first, width) = std::sqrt(model.noise_variance()) * gain[n] /
                                                pilots.norm(n) * outputs.matrix().row(i++);
      }
    });
  }
  return estimate;
}

}  // namespace

Matrix<Complex> estimate_known(const Context& context, const Model& model, const Slot& slot,
                               const Vector<bool>& active, const Vector<Index>& choice) {
  const Pilots& pilots = context.pilots;
  const Index paths = pilots.layout().paths;
  Vector<bool> used = Vector<bool>::Zero(pilots.devices());
  for (Index n = 0; n < active.size(); ++n) {
    if (active[n]) {
      used.segment(n * model.columns() + (choice.size() > 0 ? choice[n] * paths : 0), paths)
          .setOnes();
    }
  }
  Matrix<Complex> estimate =
      (model.distributed() ? at_each_point : at_one_point)(context, model, slot, used);
  for (Id n = 0; pilots.paths() && n < used.size(); n += Id(paths)) {
    if (used[n]) {
      estimate.middleRows(n, paths) =
          pilots.mixing(n).lazyProduct(estimate.middleRows(n, paths)).eval();
    }
  }
  return estimate;
}

}  // namespace grantfree::receiver
