#include "theory/parameter.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "theory/arguments.hpp"
#include "theory/cohorts.hpp"

namespace grantfree {
namespace {

Index whole(const char* name, double value, Index limit) {
  require_within(name, value, 1, limit);
  require(value == std::floor(value), name, " is ", value, "; expected a whole number");
  return static_cast<Index>(value);
}

}  // namespace

const char* name_of(Parameter parameter) {
  return std::array{"pilot_length", "power", "activity", "antennas"}.at(
      static_cast<int>(parameter));
}

double value_of(const Model& model, Parameter parameter) {
  if (parameter == Parameter::pilot_length) return model.pilot_length();
  if (parameter == Parameter::antennas) return model.antennas();
  if (parameter == Parameter::power) return 1;
  double active = 0;
  for (const Group& group : model.groups()) active += group.activity * group.devices;
  return active / model.devices();
}

double largest_snr(const Model& model) {
  double largest = 0;
  for (const Cohort& cohort : cohorts_of(model)) {
    const Group& group = model.groups()[cohort.group];
    double power = 1;
    if (!group.isotropic()) {
      power = model.factor(cohort.group, cohort.first).squaredNorm() / model.antennas();
    }
    if (group.link_gain->size() > 0) power = group.link_gain->row(cohort.first).maxCoeff();
    largest = std::max(largest, cohort.gain(model).maxCoeff() * power / model.noise_variance());
  }
  return largest * std::ranges::max(model.paths());
}

Model vary(const Model& model, Parameter parameter, double value) {
  std::vector<Group> groups = model.groups();
  Index antennas = model.antennas(), pilot_length = model.pilot_length();
  switch (parameter) {
    case Parameter::pilot_length:
      pilot_length = whole("pilot_length", value, limits::pilot_length);
      break;
    case Parameter::power:
      require_within("power", value, 1e-100, 1e100);
      for (Group& group : groups) group.gain *= value;
      break;
    case Parameter::activity: {
      require_within("activity", value, 0, 1);
      const double mean = value_of(model, parameter);
      for (Group& group : groups) {
        const bool typical = std::abs(group.activity - mean) <= 1e-14 * mean;
        group.device_activity = (group.device_activity * (value / mean)).cwiseMin(1);
        group.activity = typical ? value : std::min(group.activity / mean * value, 1.0);
      }
      break;
    }
    case Parameter::antennas:
      antennas = whole("antennas", value, limits::antennas);
      require(model.isotropic() || antennas <= model.antennas(), "antennas is ", antennas,
              "; expected at most the ", model.antennas(),
              " that the covariances describe, so build the model with its largest array");
      for (Group& group : groups) {
        if (group.covariance.size() > 0) group.covariance.conservativeResize(antennas, antennas);
        std::vector<Matrix<Complex>> own = *group.device_covariance;
        for (Matrix<Complex>& covariance : own) covariance.conservativeResize(antennas, antennas);
        if (!own.empty()) group.device_covariance = std::move(own);
      }
  }
  return model.replace(std::move(groups), antennas, pilot_length, model.noise_variance());
}

}  // namespace grantfree
