#include "receiver/checks.hpp"

#include <algorithm>
#include <cmath>

#include "model/require.hpp"

namespace grantfree::receiver {
namespace {

void check_shape(const char* name, const ConstMatrixRef& matrix, Index rows,
                 const char* columns_name, Index columns) {
  const bool transposed = matrix.rows() == columns && matrix.cols() == rows;
  require(matrix.rows() == rows && matrix.cols() == columns, name, " has shape (", matrix.rows(),
          ", ", matrix.cols(), "); expected (pilot_length, ", columns_name, ") = (", rows, ", ",
          columns, ")", transposed ? ". It looks transposed" : "");
}

void check_elements(const std::string& product, Index rows, Index columns) {
  require(rows * columns <= limits::elements, product, " is ", rows, " x ", columns,
          "; the limit is ", limits::elements, " elements");
}

void check_per_group(const char* name, const std::vector<double>& values, const Model& model) {
  require(values.size() <= 1 || values.size() == model.groups().size(), name, " has ",
          values.size(), " values; expected 1 or one for each of ", model.groups().size(),
          " groups");
}

}  // namespace

void check_support(const Model& model, const ReceiverOptions& options) {
  const bool own = std::ranges::any_of(
      model.groups(), [](const Group& group) { return !group.device_covariance->empty(); });
  if (!own && !model.distributed()) return;
  const char* const kind = own ? "a covariance per device" : "several access_points";
  require(!options.per_group, "per_group is not available with ", kind,
          ", since a group then has no subspace of its own");
  require(!options.learn.covariance, "learning the covariance is not available with ", kind,
          "; the gains can be learnt");
  require(own || options.known_gains, "known_gains=False is not available with ", kind,
          ", since the gains say which points hear a device");
}

void check_options(const Model& model, const ReceiverOptions& options) {
  require_count("threads", options.threads, 1024);
  require(options.threshold.empty() || options.false_alarm.empty(),
          "both threshold and false_alarm are given; expected at most one of them");
  check_per_group("threshold", options.threshold, model);
  check_per_group("false_alarm", options.false_alarm, model);
  for (const double threshold : options.threshold) {
    require(std::isfinite(threshold), "threshold is ", threshold,
            "; expected a finite log-likelihood ratio");
  }
  for (const double rate : options.false_alarm) {
    require(rate > 0 && rate < 1, "false_alarm is ", rate, "; expected a probability in (0, 1)");
  }
  require(options.known_gains || options.algorithm == Algorithm::covariance_ml,
          "known_gains is false with algorithm '", name(options.algorithm),
          "'; expected 'covariance_ml', the one that needs no gains");
  check_support(model, options);
  require_count("max_iterations", options.max_iterations.value_or(1), 1'000'000'000);
  const double time_limit = options.time_limit.value_or(1),
               tolerance = options.tolerance.value_or(0);
  const double damping = options.damping.value_or(0);
  require(time_limit > 0 && time_limit <= 1e9, "time_limit is ", time_limit,
          "; expected seconds in (0, 1e9]");
  require(tolerance >= 0 && tolerance <= 1, "tolerance is ", tolerance,
          "; expected a value in [0, 1]");
  require(damping >= 0 && damping < 1, "damping is ", damping, "; expected a value in [0, 1)");
}

void check_pilots(const Model& model, const ConstMatrixRef& pilots) {
  const Index columns = model.devices() * model.columns();
  const std::string name = model.columns() == 1 ? "devices" : "devices * choices * paths";
  check_elements("pilot_length x " + name, model.pilot_length(), columns);
  check_elements(name + " x antennas", columns, model.antennas());
  check_elements("pilot_length x antennas", model.pilot_length(), model.antennas());
  check_shape("pilots", pilots, model.pilot_length(), name.c_str(), columns);
}

void check_pilots(const Model& model, const pilots::Fourier& pilots) {
  require(model.choices() == 1 && model.paths() == Signature().paths,
          "Fourier pilots need a model without choices or paths");
  const Index length = std::ssize(pilots.rows);
  require(length == model.pilot_length() && pilots.devices == model.devices(), "pilots has shape (",
          length, ", ", pilots.devices, "); expected (pilot_length, devices) = (",
          model.pilot_length(), ", ", model.devices(), ")");
  check_elements("devices x antennas", model.devices(), model.antennas());
  require(length * length <= limits::exact_covariance, "Fourier pilots have ", length,
          " rows; the limit is ", Index(std::sqrt(limits::exact_covariance)));
  std::vector<Index> rows = pilots.rows;
  std::ranges::sort(rows);
  require(rows.front() >= 0 && rows.back() < pilots.devices, "rows holds ",
          rows.front() < 0 ? rows.front() : rows.back(),
          "; expected rows from 0 to devices - 1 = ", pilots.devices - 1);
  const auto repeated = std::ranges::adjacent_find(rows);
  require(repeated == rows.end(), "rows holds ", repeated == rows.end() ? 0 : *repeated,
          " twice; expected distinct rows");
}

void check_known(const Model& model, const Vector<bool>& active, const Vector<Index>& choice) {
  require(active.size() == model.devices(), "active has ", active.size(),
          " values; expected one for each of ", model.devices(), " devices");
  if (choice.size() == 0 && model.choices() == 1) return;
  require(choice.size() == model.devices(), "choice has ", choice.size(),
          " values; expected one for each of ", model.devices(), " devices");
  for (Index n = 0; n < choice.size(); ++n) {
    require(!active[n] || (choice[n] >= 0 && choice[n] < model.choices()), "choice holds ",
            choice[n], "; expected a whole number from 0 to ", model.choices() - 1);
  }
}

void check_received(const Model& model, const ConstMatrixRef& received) {
  check_shape("received", received, model.pilot_length(), "antennas", model.antennas());
}

void check_same_sizes(const Model& model, const Model& replacement) {
  const auto same = [](const char* name, Index old, Index now) {
    require(old == now, "the new model has ", now, " ", name, "; expected ", old, " as before");
  };
  same("devices", model.devices(), replacement.devices());
  same("choices", model.choices(), replacement.choices());
  same("paths", std::ssize(model.paths()), std::ssize(replacement.paths()));
  same("antennas", model.antennas(), replacement.antennas());
  same("access_points", std::ssize(model.access_points()), std::ssize(replacement.access_points()));
  same("pilot symbols", model.pilot_length(), replacement.pilot_length());
  same("groups", std::ssize(model.groups()), std::ssize(replacement.groups()));
}

}  // namespace grantfree::receiver
