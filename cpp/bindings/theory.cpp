#include "bindings.hpp"
#include "grantfree/chi_square.hpp"
#include "grantfree/dimension.hpp"
#include "grantfree/monitor.hpp"

namespace grantfree::bindings {
namespace {

/// Releases the GIL, and takes it back now and then to notice Ctrl-C and to call `progress`.
struct Interruptible {
  explicit Interruptible(py::handle progress = {})
      : monitor([progress](double done) {
          const py::gil_scoped_acquire acquire;
          if (PyErr_CheckSignals() != 0) throw py::error_already_set();
          if (progress) progress(done);
        }) {}

  py::gil_scoped_release released;
  Monitor monitor;
};
using Unlocked = py::call_guard<Interruptible>;

/// Calls without the GIL. Results then cross as dicts, whose keys are the Python fields.
template <class Call>
auto unlocked(Call call, py::handle progress = {}) {
  const Interruptible guard(progress);
  return call();
}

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
  // Without this, the protocols 0 and 1 of pickle abort the interpreter.
  type.def("__reduce__", [](py::handle self) {
    return py::make_tuple(py::module_::import("copyreg").attr("__newobj__"),
                          py::make_tuple(py::type::of(self)), self.attr("__getstate__")());
  });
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
      .def(py::init([](bool bayes, bool per_group, double subspace_energy, bool many_antennas,
                       bool large_system, std::vector<Index> active) {
             return PredictionOptions{bayes ? Estimator::bayes : Estimator::amp,
                                      per_group,
                                      subspace_energy,
                                      many_antennas,
                                      large_system,
                                      std::move(active)};
           }),
           "bayes"_a, "per_group"_a, "subspace_energy"_a, "many_antennas"_a, "large_system"_a,
           "active"_a);

  record(module, "Load", Field{"probability", &Load::probability}, Field{"snr", &Load::snr},
         Field{"energy", &Load::energy}, Field{"error", &Load::error},
         Field{"thermal_share", &Load::thermal_share}, Field{"scatter", &Load::scatter});
  record(module, "SnrLaw", Field{"snr", &SnrLaw::snr}, Field{"probability", &SnrLaw::probability});

  record(module, "GainCounts", Field{"gain", &GainCounts::gain},
         Field{"devices", &GainCounts::devices});

  using G = GroupPrediction;
  record(module, "GroupPrediction", Field{"nmse", &G::nmse},
         Field{"channel_nmse", &G::channel_nmse}, Field{"devices", &G::devices},
         Field{"activity", &G::activity}, Field{"gain", &G::gain},
         Field{"assumed_activity", &G::assumed_activity}, Field{"members", &G::members},
         Field{"loads", &G::loads}, Field{"snr_law", &G::snr_law},
         Field{"multiplicity", &G::multiplicity}, Field{"mean_load", &G::mean_load},
         Field{"mode_channel_error", &G::mode_channel_error}, Field{"basis", &G::basis},
         Field{"gain_counts", &G::gain_counts}, Field{"choices", &G::choices},
         Field{"paths", &G::paths})
      .def("missed_detection", &G::missed_detection, Unlocked())
      .def("false_alarm", &G::false_alarm, Unlocked())
      .def("wrong_choice", &G::wrong_choice, Unlocked())
      .def("wrong_choice_per_device", &G::wrong_choice_per_device, Unlocked())
      .def("least_error_threshold", &G::least_error_threshold)
      .def("threshold_for", &G::threshold_for, Unlocked())
      .def("missed_detection_per_device", &G::missed_detection_per_device, Unlocked())
      .def("false_alarm_per_device", &G::false_alarm_per_device, Unlocked())
      .def("threshold_per_device", &G::threshold_per_device, Unlocked())
      .def("device", &G::device, Unlocked())
      .def("channel_error", &G::channel_error, Unlocked())
      .def("missed_detection_at", &G::missed_detection_at, Unlocked())
      .def("channel_nmse_per_device", &G::channel_nmse_per_device, Unlocked())
      .def("activity_per_device", &G::activity_per_device)
      .def("nmse_per_device", &G::nmse_per_device, Unlocked())
      .def("roc", [](const G& group, const Vector<double>& false_alarms) {
        const Roc roc = unlocked([&] { return group.roc(false_alarms); });
        return py::dict("false_alarm"_a = roc.false_alarm,
                        "missed_detection"_a = roc.missed_detection, "threshold"_a = roc.threshold);
      });

  using P = Prediction;
  record(module, "Prediction", Field{"nmse", &P::nmse}, Field{"noise", &P::noise},
         Field{"free_entropy", &P::free_entropy}, Field{"stable", &P::stable},
         Field{"converged", &P::converged}, Field{"uncertainty", &P::uncertainty},
         Field{"large_system", &P::large_system}, Field{"caveat", &P::caveat},
         Field{"groups", &P::groups}, Field{"antennas", &P::antennas},
         Field{"pilot_length", &P::pilot_length}, Field{"noise_variance", &P::noise_variance},
         Field{"thermal_noise", &P::thermal_noise})
      .def("noise_covariance", &P::noise_covariance, Unlocked());

  module.def("predict", [](const Model& model, const PredictionOptions& options,
                           const py::function& progress) {
    return unlocked([&] { return predict(model, options); }, progress);
  });
  module.def("covers", &covers);
  module.def("fixed_points", &fixed_points, Unlocked());
  module.def("free_entropy", &free_entropy, Unlocked());
  module.def("free_entropy_curve", &free_entropy_curve, Unlocked());
  module.def("state_evolution", [](const Model& model, Index iterations, bool informed,
                                   const PredictionOptions& options) {
    const Trajectory t =
        unlocked([&] { return state_evolution(model, iterations, informed, options); });
    return py::dict("nmse"_a = t.nmse, "noise"_a = t.noise, "free_entropy"_a = t.free_entropy,
                    "group_nmse"_a = t.group_nmse, "converged"_a = t.converged,
                    "limit"_a = t.limit);
  });
  module.def("decoupled_channel", [](const Vector<double>& snr, double activity, Index choices) {
    const DecoupledChannel channel =
        unlocked([&] { return decoupled_channel(snr, activity, choices); });
    return py::dict("information"_a = channel.information, "mmse"_a = channel.mmse);
  });
}

void bind_phases(py::module_& module) {
  py::enum_<Parameter>(module, "Parameter")
      .value("pilot_length", Parameter::pilot_length)
      .value("power", Parameter::power)
      .value("activity", Parameter::activity)
      .value("antennas", Parameter::antennas);

  module.def("transitions", [](const Model& model) {
    py::list rows;
    for (const Transition& t : unlocked([&] { return transitions(model); })) {
      rows.append(py::dict("appears"_a = t.appears, "bayes"_a = t.bayes, "amp"_a = t.amp,
                           "noise"_a = t.noise, "converged"_a = t.converged));
    }
    return rows;
  });
  module.def("phase_diagram", [](const Model& model, Parameter row, const Vector<double>& rows,
                                 Parameter column, const Vector<double>& columns, Index threads,
                                 const py::function& progress) {
    const PhaseDiagram d = unlocked(
        [&] { return phase_diagram(model, {row, rows}, {column, columns}, threads); }, progress);
    return py::dict("amp_nmse"_a = d.amp_nmse, "bayes_nmse"_a = d.bayes_nmse,
                    "optimal"_a = d.optimal, "unique"_a = d.unique, "converged"_a = d.converged);
  });
  using Target = std::optional<double>;
  module.def("dimension", [](const Model& model, Parameter parameter, Target missed_detection,
                             Target false_alarm, Target channel_error, Target wrong_choice,
                             const PredictionOptions& options, bool symbol_power, bool confirm,
                             const py::function& progress) {
    const Dimensioning d = unlocked(
        [&] {
          return dimension(model, parameter,
                           {missed_detection, false_alarm, channel_error, wrong_choice},
                           {options, symbol_power, confirm});
        },
        progress);
    return py::dict("feasible"_a = d.feasible, "value"_a = d.value,
                    "limiting_group"_a = d.limiting_group, "limiting_target"_a = d.limiting_target,
                    "reason"_a = d.reason, "converged"_a = d.converged, "confirmed"_a = d.confirmed,
                    "model"_a = d.model, "prediction"_a = d.prediction,
                    "thresholds"_a = d.thresholds);
  });
}

}  // namespace

void bind_theory(py::module_& module) {
  py::module_ theory = module.def_submodule("theory");
  bind_chi_square(theory);
  bind_predictions(theory);
  bind_phases(theory);
}

}  // namespace grantfree::bindings
