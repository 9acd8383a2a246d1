#include "theory/report.hpp"

#include <algorithm>

#include "theory/arguments.hpp"
#include "theory/crowd.hpp"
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
  const double rest = variances.size() > columns ? variances[columns] : 0;
  total.diagonal().array() += rest;
  if (columns == 0) return;
  const Dense modes(group.basis.adjoint());
  const Dense part = inner(modes, modes.scaled(variances.head(columns) - rest));
  total += 0.5 * (part.matrix() + part.matrix().adjoint());
}

/// The error in each mode of a channel whose device is known to be active, summed over the devices.
ArrayXd channel_errors(const GainRule& gains, const Load& load) {
  ArrayXd errors = ArrayXd::Zero(load.snr.size());
  for (const auto [gain, devices] : gains.nodes) {
    errors += devices * gain / (1 + gain * load.snr.array());
  }
  return errors;
}

/// The energy of the signal of a group, summed over its devices.
double signal_energy(const GroupPrediction& group, const GainRule& gains) {
  return gains.energy() * group.mean_load.energy.sum();
}

/// Sets the errors of a group from its loads. Scatter does not add to them: a load counts the device
/// itself among the interferers, and that makes its noise the mean of the device's own.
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
  group.nmse = ratio(signal_trace, signal_energy(group, gains));
  group.channel_nmse = ratio(share * channel_trace, group.gain.mean() * mean.energy.sum());
    // The modes of overlapping groups turn a little with the load, so only the trace is exact.
  group.mode_channel_error =
      share * channel * ratio(channel_trace, mean.energy.dot(channel.matrix()));
}

}  // namespace

Prediction report(const Model& model, const Blocks& blocks,
                  const std::vector<const Solution*>& solutions, const LoadsOf& finite) {
  Prediction prediction;
  prediction.antennas = model.antennas();
  prediction.pilot_length = model.pilot_length();
  prediction.noise_variance = model.noise_variance();
  prediction.large_system = !finite;
  prediction.groups.resize(model.groups().size());
  double total_error = 0, total_energy = 0, interference = 0;
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    const Solution& solution = *solutions[b];
    prediction.free_entropy += solution.free_entropy() / model.devices();
    prediction.converged = prediction.converged && solution.converged();
    prediction.uncertainty = std::max(prediction.uncertainty, solution.uncertainty);
    auto loads = finite ? finite(*blocks[b], solution) : std::vector<std::vector<Load>>();
    for (std::size_t m = 0; m < solution.point.groups.size(); ++m) {
      const BlockGroup& solved = blocks[b]->groups()[m];
      const Modes& modes = solution.point.groups[m];
      const Group& source = model.groups()[solved.index];
            GroupPrediction& group = prediction.groups[solved.index];
      const Load& mean = group.mean_load = load_of(solved, modes);
group.devices = source.devices;
      group.activity = group.assumed_activity = source.activity;
      group.gain = source.gain;
      group.multiplicity = modes.multiplicity;
      group.basis = basis_of(solved, modes).matrix().adjoint();
      group.loads = finite ? std::move(loads[m]) : std::vector{mean};
      group.snr_law = finite ? snr_law(group.loads, group.multiplicity, solved.gains)
                             : SnrLaw{mean.snr, Vector<double>::Ones(1)};
      score(group, solved.gains);
      total_error += group.nmse * signal_energy(group, solved.gains);
      total_energy += signal_energy(group, solved.gains);
      interference += mean.energy.dot(mean.error) / model.antennas() / model.pilot_length();
    }
  }
  prediction.nmse = ratio(total_error, total_energy);
  prediction.noise = model.noise_variance() + interference;
  return prediction;
}

Prediction report(const Model& model, const Blocks& blocks,
                  const std::vector<Solution>& solutions, const LoadsOf& finite) {
  std::vector<const Solution*> pointers;
  pointers.reserve(solutions.size());
  for (const Solution& solution : solutions) pointers.push_back(&solution);
  return report(model, blocks, pointers, finite);
}

Matrix<Complex> Prediction::noise_covariance() const {
  Matrix<Complex> total = noise_variance * Matrix<Complex>::Identity(antennas, antennas);
  for (const GroupPrediction& group : groups) {
    add_covariance(group, group.mean_load.error / pilot_length, total);
  }
  return total;
}

Matrix<Complex> GroupPrediction::channel_error() const {
  Matrix<Complex> total = Matrix<Complex>::Zero(basis.rows(), basis.rows());
  add_covariance(*this, mode_channel_error, total);
  return total;
}

GroupPrediction GroupPrediction::device(Index device) const {
  require(device >= 0 && device < devices, "device is ", device, "; expected 0 to ", devices - 1);
  GroupPrediction one;
  one.devices = 1;
  one.activity = activity;
  one.assumed_activity = assumed_activity;
  one.gain = gain.segment(gain.size() == 1 ? 0 : device, 1);
  one.mean_load = mean_load;
  one.loads = loads;
  one.snr_law = snr_law;
  one.multiplicity = multiplicity;
  one.basis = basis;
  const GainRule gains(1, activity, one.gain);
  const auto solve = [&](Load& load) { load.error = Response(gains, load.snr, multiplicity).error; };
  solve(one.mean_load);
  std::ranges::for_each(one.loads, solve);
  score(one, gains);
  return one;
}

}  // namespace grantfree
