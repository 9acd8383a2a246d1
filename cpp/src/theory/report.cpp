#include "theory/report.hpp"

#include <algorithm>

#include "theory/arguments.hpp"
#include "theory/crowd.hpp"
#include "theory/gain_counts.hpp"
#include "theory/paths.hpp"
#include "theory/scatter.hpp"

namespace grantfree {
namespace {

using Eigen::ArrayXd;

/// No energy means no error.
double ratio(double error, double energy) { return energy > 0 ? error / energy : 0; }

/// Adds the matrix that has these variances along the group's modes.
void add_covariance(const GroupPrediction& group, const ArrayXd& variances,
                    Matrix<Complex>& total) {
  const Index columns = group.basis.cols();
  if (columns == 0) {
    for (Index point = 0, first = 0; point < variances.size(); ++point) {
      const auto antennas = static_cast<Index>(group.multiplicity[point]);
      total.diagonal().segment(first, antennas).array() +=
          variances[point] * group.mean_load.energy[point] / antennas;
      first += antennas;
    }
    return;
  }
  const double rest = variances.size() > columns ? variances[columns] : 0;
  total.diagonal().array() += rest;
  const Dense modes(group.basis.adjoint());
  const Dense part = inner(modes, modes.scaled(variances.head(columns) - rest));
  total += 0.5 * (part.matrix() + part.matrix().adjoint());
}

/// The error in each mode if activity and choice are known, summed over the devices and paths.
ArrayXd channel_errors(const GainRule& gains, const Load& load) {
  ArrayXd errors = ArrayXd::Zero(load.snr.size());
  for (const auto [gain, devices] : gains.nodes) {
    for (const double share : gains.signature.paths) {
      errors += devices * gain * share / (1 + gain * share * load.snr.array());
    }
  }
  return errors;
}

/// The energy of the channels of a cohort, summed over its devices.
double channel_energy(const GroupPrediction& cohort) {
  const auto& [gain, devices] = cohort.gain_counts;
  return gain.dot(devices) * total_share(cohort.paths) * cohort.mean_load.energy.sum();
}

/// Sets the errors of a group from its loads. Scatter does not add to them: a load counts the
/// device itself among the interferers, and that makes its noise the mean of the device's own.
void score(GroupPrediction& group, const GainRule& gains) {
  const Load& mean = group.mean_load;
  ArrayXd channel = ArrayXd::Zero(mean.snr.size());
  double signal_trace = 0, channel_trace = 0;
  for (const Load& load : group.loads) {
    const ArrayXd own = channel_errors(gains, load);
    signal_trace += load.probability * load.energy.dot(load.error);
    channel_trace += load.probability * load.energy.dot(own.matrix());
    channel += load.probability * own;
  }
  // The many-antenna limit has dropped the silent devices.
  const double share = (group.activity > 0 ? gains.activity / group.activity : 1) / group.devices;
  group.nmse = ratio(signal_trace, gains.energy() * mean.energy.sum());
  group.channel_nmse = ratio(share * channel_trace, channel_energy(group) / group.devices);
  // The modes of overlapping groups turn a little with the load, so only the trace is exact.
  group.mode_channel_error =
      share * channel * ratio(channel_trace, mean.energy.dot(channel.matrix()));
}

/// A cohort in the limit, or with its `loads` in a finite cell.
GroupPrediction describe(const Model& model, const BlockGroup& solved, const Modes& modes,
                         std::vector<Load> loads) {
  const Cohort& cohort = solved.cohort;
  GroupPrediction group;
  group.devices = cohort.devices;
  group.activity = cohort.activity;
  group.assumed_activity = model.groups()[cohort.group].activity_of(cohort.first);
  group.gain = cohort.gain(model);
  group.gain_counts = solved.counts;
  group.choices = model.choices();
  group.paths = model.paths();
  group.mean_load = load_of(solved, modes);
  group.multiplicity = modes.multiplicity;
  group.basis = basis_of(solved, modes).matrix().adjoint();
  group.snr_law = loads.empty() ? SnrLaw{modes.snr, Vector<double>::Ones(1)}
                                : snr_law(loads, group.multiplicity, solved.gains);
  group.loads = loads.empty() ? std::vector{group.mean_load} : std::move(loads);
  score(group, solved.gains);
  return group;
}

/// What a member counts for among the active devices of its group.
double share_of(const GroupPrediction& member, const GroupPrediction& group) {
  return (group.activity > 0 ? member.activity / group.activity : 1) / group.devices;
}

/// Sets a group's figures from those of its members.
void summarise(const Group& source, GroupPrediction& group) {
  group.devices = source.devices;
  group.assumed_activity = source.activity;
  group.gain = source.gain;
  group.choices = group.members[0].choices;
  group.paths = group.members[0].paths;
  for (const GroupPrediction& member : group.members) {
    group.activity += member.activity / group.devices;
  }
  double energy = 0;
  for (const GroupPrediction& member : group.members) {
    const double own = share_of(member, group) * channel_energy(member);
    energy += own;
    group.nmse += own * member.nmse;
    group.channel_nmse += own * member.channel_nmse;
  }
  group.nmse = ratio(group.nmse, energy);
  group.channel_nmse = ratio(group.channel_nmse, energy);
}

}  // namespace

Prediction report(const Model& model, const Blocks& blocks,
                  const std::vector<const Solution*>& solutions, const LoadsOf& finite) {
  Prediction prediction;
  prediction.antennas = model.antennas();
  prediction.pilot_length = model.pilot_length();
  prediction.noise = prediction.noise_variance = model.noise_variance();
  prediction.thermal_noise.resize(model.antennas());
  for (Index l = 0; const AccessPoint& point : model.access_points()) {
    prediction.thermal_noise.segment(model.first_antenna(l++), point.antennas)
        .setConstant(point.noise_variance);
  }
  prediction.large_system = !finite;
  prediction.groups.resize(model.groups().size());
  double total_error = 0, total_energy = 0;
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    const Solution& solution = *solutions[b];
    prediction.free_entropy += solution.free_entropy() / model.devices();
    prediction.converged = prediction.converged && solution.converged();
    prediction.uncertainty = std::max(prediction.uncertainty, solution.uncertainty);
    auto loads = finite ? finite(*blocks[b], solution)
                        : std::vector<std::vector<Load>>(solution.point.groups.size());
    for (std::size_t m = 0; m < loads.size(); ++m) {
      const BlockGroup& solved = blocks[b]->groups()[m];
      GroupPrediction found =
          describe(model, solved, solution.point.groups[m], std::move(loads[m]));
      const Load& mean = found.mean_load;
      const double energy = solved.gains.energy() * mean.energy.sum();
      total_error += found.nmse * energy;
      total_energy += energy;
      prediction.noise += mean.energy.dot(mean.error) / model.antennas() / model.pilot_length();

      GroupPrediction& group = prediction.groups[solved.cohort.group];
      const Index devices = model.groups()[solved.cohort.group].devices;
      if (found.devices < devices) group.members.resize(devices);
      (group.members.empty() ? group : group.members[solved.cohort.first]) = std::move(found);
    }
  }
  for (Index g = 0; GroupPrediction& group : prediction.groups) {
    if (!group.members.empty()) summarise(model.groups()[g], group);
    ++g;
  }
  prediction.nmse = ratio(total_error, total_energy);
  return prediction;
}

Prediction report(const Model& model, const Blocks& blocks, const std::vector<Solution>& solutions,
                  const LoadsOf& finite) {
  std::vector<const Solution*> pointers;
  pointers.reserve(solutions.size());
  for (const Solution& solution : solutions) pointers.push_back(&solution);
  return report(model, blocks, pointers, finite);
}

Matrix<Complex> Prediction::noise_covariance() const {
  Matrix<Complex> total = thermal_noise.cast<Complex>().asDiagonal();
  for (const GroupPrediction& group : groups) {
    for (const GroupPrediction& cohort : cohorts_of(group)) {
      add_covariance(cohort, cohort.mean_load.error / pilot_length, total);
    }
  }
  return total;
}

Matrix<Complex> GroupPrediction::channel_error() const {
  const Index antennas = cohorts_of(*this)[0].basis.rows();
  Matrix<Complex> total = Matrix<Complex>::Zero(antennas, antennas);
  for (const GroupPrediction& cohort : cohorts_of(*this)) {
    add_covariance(cohort, cohort.devices * share_of(cohort, *this) * cohort.mode_channel_error,
                   total);
  }
  return total;
}

GroupPrediction GroupPrediction::device(Index device) const {
  require(device >= 0 && device < devices, "device is ", device, "; expected 0 to ", devices - 1);
  if (!members.empty()) return members[device];
  GroupPrediction one;
  one.devices = 1;
  one.activity = activity;
  one.assumed_activity = assumed_activity;
  one.gain = gain.segment(gain.size() == 1 ? 0 : device, 1);
  one.gain_counts = count_gains(1, one.gain);
  one.choices = choices;
  one.paths = paths;
  one.mean_load = mean_load;
  one.loads = loads;
  one.snr_law = snr_law;
  one.multiplicity = multiplicity;
  one.basis = basis;
  const GainRule gains(one.gain_counts, activity, {.choices = choices, .paths = paths});
  const auto solve = [&](Load& load) {
    load.error = Response(gains, load.snr, multiplicity).error;
  };
  solve(one.mean_load);
  std::ranges::for_each(one.loads, solve);
  score(one, gains);
  return one;
}

}  // namespace grantfree
