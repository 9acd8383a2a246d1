#include "bindings.hpp"
#include "grantfree/chi_square.hpp"
#include "grantfree/dimension.hpp"

namespace grantfree::bindings {
namespace {

using Unlocked = py::call_guard<py::gil_scoped_release>;

template <class Struct, class Type>
struct Field {
  const char* name;
  Type Struct::* member;
};
template <class Struct, class Type>
Field(const char*, Type Struct::*) -> Field<Struct, Type>;

/// A class with read-only fields, by which it pickles.
template <class Struct, class... Types>
py::class_<Struct> record(py::module_& module, const char* name, Field<Struct, Types>... fields) {
  py::class_<Struct> type(module, name);
  (type.def_readonly(fields.name, fields.member), ...);
  return type.def(
      py::pickle([=](const Struct& value) { return py::make_tuple(value.*fields.member...); },
                 [=](const py::tuple& state) {
                   Struct value;
                   std::size_t i = 0;
                   ((value.*fields.member = state[i++].cast<Types>()), ...);
                   return value;
                 }));
}

void bind_chi_square(py::module_& module) {
  using Law = GeneralizedChiSquare;
  py::class_<Law> type(module, "GeneralizedChiSquare");
  type.def(py::init<const Vector<double>&, const Vector<double>&>())
      .def("cumulant", &Law::cumulant)
      .def("moment", &Law::moment);
  for (const auto& [name, method] : {std::pair{"cdf", &Law::cdf},
                                     {"sf", &Law::sf},
                                     {"pdf", &Law::pdf},
                                     {"logcdf", &Law::logcdf},
                                     {"logsf", &Law::logsf},
                                     {"logpdf", &Law::logpdf},
                                     {"ppf", &Law::ppf},
                                     {"isf", &Law::isf}}) {
    const auto each = [call = method](const Law& law, Vector<double> values) {
      for (double& value : values) value = (law.*call)(value);
      return values;
    };
    type.def(name, method, Unlocked(), py::arg().noconvert()).def(name, each, Unlocked());
  }
}

void bind_predictions(py::module_& module) {
  py::class_<PredictionOptions>(module, "Options")
      .def(py::init([](bool bayes, bool per_group, double subspace_energy, bool many_antennas) {
        return PredictionOptions{bayes ? Estimator::bayes : Estimator::amp, per_group,
                                 subspace_energy, many_antennas};
      }));

  using G = GroupPrediction;
  record(module, "GroupPrediction", Field{"nmse", &G::nmse},
         Field{"channel_nmse", &G::channel_nmse}, Field{"devices", &G::devices},
         Field{"activity", &G::activity}, Field{"gain", &G::gain}, Field{"snr", &G::snr},
         Field{"multiplicity", &G::multiplicity}, Field{"mode_error", &G::mode_error},
         Field{"mode_channel_error", &G::mode_channel_error}, Field{"basis", &G::basis})
      .def("missed_detection", &G::missed_detection, Unlocked())
      .def("false_alarm", &G::false_alarm, Unlocked())
      .def("least_error_threshold", &G::least_error_threshold)
      .def("threshold_for", &G::threshold_for, Unlocked())
      .def("missed_detection_per_device", &G::missed_detection_per_device, Unlocked())
      .def("false_alarm_per_device", &G::false_alarm_per_device, Unlocked())
      .def("threshold_per_device", &G::threshold_per_device, Unlocked())
      .def("device", &G::device, Unlocked())
      .def("channel_error", &G::channel_error, Unlocked())
      .def(
          "roc",
          [](const G& group, const Vector<double>& false_alarms) {
            const Roc roc = group.roc(false_alarms);
            return std::tuple(roc.false_alarm, roc.missed_detection, roc.threshold);
          },
          Unlocked());

  using P = Prediction;
  record(module, "Prediction", Field{"nmse", &P::nmse}, Field{"noise", &P::noise},
         Field{"free_entropy", &P::free_entropy}, Field{"stable", &P::stable},
         Field{"converged", &P::converged}, Field{"uncertainty", &P::uncertainty},
         Field{"groups", &P::groups}, Field{"antennas", &P::antennas},
         Field{"pilot_length", &P::pilot_length}, Field{"noise_variance", &P::noise_variance})
      .def("noise_covariance", &P::noise_covariance, Unlocked());

  module.def("predict", &predict, Unlocked());
  module.def("fixed_points", &fixed_points, Unlocked());
  module.def("free_entropy", &free_entropy, Unlocked());
  module.def("free_entropy_curve", &free_entropy_curve, Unlocked());
  module.def(
      "state_evolution",
      [](const Model& model, Index iterations, bool informed, const PredictionOptions& options) {
        const Trajectory t = state_evolution(model, iterations, informed, options);
        return std::tuple(t.nmse, t.noise, t.free_entropy, t.group_nmse, t.converged, t.limit);
      },
      Unlocked());
  module.def(
      "decoupled_channel",
      [](const Vector<double>& snr, double activity) {
        const DecoupledChannel channel = decoupled_channel(snr, activity);
        return std::tuple(channel.information, channel.mmse);
      },
      Unlocked());
}

/// Parameters arrive as their position in the enumeration.
void bind_phases(py::module_& module) {
  module.def(
      "transitions",
      [](const Model& model) {
        std::vector<std::tuple<double, double, double, double, bool>> rows;
        for (const Transition& t : transitions(model)) {
          rows.emplace_back(t.appears, t.bayes, t.amp, t.noise, t.converged);
        }
        return rows;
      },
      Unlocked());
  module.def(
      "phase_diagram",
      [](const Model& model, int row, const Vector<double>& rows, int column,
         const Vector<double>& columns) {
        const PhaseDiagram d =
            phase_diagram(model, {Parameter(row), rows}, {Parameter(column), columns});
        return std::tuple(d.amp_nmse, d.bayes_nmse, d.optimal, d.unique, d.converged);
      },
      Unlocked());
  using Target = std::optional<double>;
  module.def(
      "dimension",
      [](const Model& model, int parameter, Target missed_detection, Target false_alarm,
         Target channel_error, const PredictionOptions& options, bool symbol_power) {
        const Dimensioning d =
            dimension(model, Parameter(parameter), {missed_detection, false_alarm, channel_error},
                      {options, symbol_power});
        return std::tuple(d.feasible, d.value, d.limiting_group, d.limiting_target, d.reason,
                          d.converged, d.prediction, d.thresholds);
      },
      Unlocked());
}

}  // namespace

void bind_theory(py::module_& module) {
  py::module_ theory = module.def_submodule("theory");
  bind_chi_square(theory);
  bind_predictions(theory);
  bind_phases(theory);
}

}  // namespace grantfree::bindings
