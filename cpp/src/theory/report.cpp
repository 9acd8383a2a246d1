#include "theory/report.hpp"

#include <algorithm>

#include "theory/arguments.hpp"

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

/// Fills in the errors of a group whose devices and modes are set. Returns the traces of the error
/// and of the signal's covariance, summed over the devices.
std::pair<double, double> score(GroupPrediction& group, const GainRule& gains,
                                const Response& response) {
  group.mode_error = response.error / group.devices;
  group.mode_channel_error.setZero(group.snr.size());
  // The many-antenna limit has dropped the silent devices.
  const double share = group.activity > 0 ? gains.activity / group.activity : 1;
  for (const auto [gain, devices] : gains.nodes) {
    group.mode_channel_error.array() +=
        share * devices / group.devices * gain / (1 + gain * group.snr.array());
  }
  ArrayXd energies = group.multiplicity;
  energies.head(group.basis.cols()) = group.basis.colwise().squaredNorm().transpose();
  const double error = (energies * response.error).sum();
  const double energy = gains.energy() * energies.sum();
  group.nmse = ratio(error, energy);
  group.channel_nmse = ratio((energies * group.mode_channel_error.array()).sum(),
                             group.gain.mean() * energies.sum());
  return {error, energy};
}

}  // namespace

Prediction report(const Model& model, const Blocks& blocks,
                  const std::vector<const Solution*>& solutions) {
  Prediction prediction;
  prediction.antennas = model.antennas();
  prediction.pilot_length = model.pilot_length();
  prediction.noise_variance = model.noise_variance();
  prediction.groups.resize(model.groups().size());
  double total_error = 0, total_energy = 0;
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    const Solution& solution = *solutions[b];
    prediction.free_entropy += solution.free_entropy() / model.devices();
    prediction.converged = prediction.converged && solution.converged();
    prediction.uncertainty = std::max(prediction.uncertainty, solution.uncertainty);
    for (std::size_t m = 0; m < solution.point.groups.size(); ++m) {
      const BlockGroup& solved = blocks[b]->groups()[m];
      const Modes& modes = solution.point.groups[m];
      const Group& source = model.groups()[solved.index];
      GroupPrediction& group = prediction.groups[solved.index];
      group.devices = source.devices;
      group.activity = source.activity;
      group.gain = source.gain;
      group.snr = modes.snr;
      group.multiplicity = modes.multiplicity;
      const Dense basis =
          modes.rotation.rows() > 0 ? inner(modes.rotation, solved.basis) : solved.basis;
      group.basis = basis.matrix().adjoint();
      const auto [error, energy] = score(group, solved.gains, modes.response);
      total_error += error;
      total_energy += energy;
    }
  }
  prediction.nmse = ratio(total_error, total_energy);
  prediction.noise = model.noise_variance() + total_error / model.antennas() / model.pilot_length();
  return prediction;
}

Prediction report(const Model& model, const Blocks& blocks,
                  const std::vector<Solution>& solutions) {
  std::vector<const Solution*> pointers;
  pointers.reserve(solutions.size());
  for (const Solution& solution : solutions) pointers.push_back(&solution);
  return report(model, blocks, pointers);
}

Matrix<Complex> Prediction::noise_covariance() const {
  Matrix<Complex> total = noise_variance * Matrix<Complex>::Identity(antennas, antennas);
  for (const GroupPrediction& group : groups) {
    add_covariance(group, group.mode_error * group.devices / pilot_length, total);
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
  one.gain = gain.segment(gain.size() == 1 ? 0 : device, 1);
  one.snr = snr;
  one.multiplicity = multiplicity;
  one.basis = basis;
  const GainRule gains(1, activity, one.gain);
  score(one, gains, Response(gains, snr, multiplicity));
  return one;
}

}  // namespace grantfree
