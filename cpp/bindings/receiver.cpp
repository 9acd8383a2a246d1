#include "grantfree/receiver.hpp"

#include <pybind11/complex.h>
#include <pybind11/numpy.h>

#include <chrono>
#include <mutex>
#include <span>

#include "bindings.hpp"
#include "grantfree/instruction_set.hpp"

namespace grantfree::bindings {
namespace {

/// Python threads may share a receiver; they take turns.
struct SharedReceiver {
  explicit SharedReceiver(Receiver from)
      : receiver(std::move(from)),
        devices(receiver.model().devices()),
        antennas(receiver.model().antennas()),
        groups(std::ssize(receiver.model().groups())),
        single(receiver.options().precision == Precision::float32) {}

  template <class Action>
  auto use(Action action) {
    const py::gil_scoped_release release;
    const std::scoped_lock lock(mutex);
    return action(receiver);
  }

  Receiver receiver;
  std::mutex mutex;
  const Index devices, antennas, groups;
  const bool single;
};

/// Whether the array can be read where it is.
bool viewable(const py::array& array) {
  const auto whole = [&](py::ssize_t stride) { return stride % array.itemsize() == 0; };
  return (py::isinstance<py::array_t<std::complex<float>>>(array) ||
          py::isinstance<py::array_t<Complex>>(array)) &&
         (array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_) &&
         std::all_of(array.strides(), array.strides() + array.ndim(), whole);
}

/// The last two axes of a viewable array, at `slot` of the axis before them.
ConstMatrixRef view(const py::array& array, Index slot = 0) {
  const Index last = array.ndim() - 1, size = array.itemsize();
  const auto of = [&](auto* data) {
    return ConstMatrixRef(data + slot * array.strides(0) / size, array.shape(last - 1),
                          array.shape(last), array.strides(last - 1) / size,
                          array.strides(last) / size);
  };
  return size == sizeof(Complex) ? of(static_cast<const Complex*>(array.data()))
                                 : of(static_cast<const std::complex<float>*>(array.data()));
}

ConstMatrixRef checked_view(const py::array& array) {
  if (array.ndim() != 2 || !viewable(array)) {
    throw py::type_error("expected an aligned complex matrix");
  }
  return view(array);
}

/// Entry `index` of `arrays`: made if it is None, and otherwise checked to take the result as it
/// is.
template <class Scalar>
Scalar* output(py::list& arrays, size_t index, std::span<const Index> shape) {
  using Array = py::array_t<Scalar, py::array::c_style>;
  if (arrays[index].is_none()) {
    arrays[index] = Array(py::array::ShapeContainer(shape.begin(), shape.end()));
  }
  auto array = py::reinterpret_borrow<Array>(arrays[index]);
  if (!py::isinstance<Array>(array) || !array.writeable() ||
      !std::equal(shape.begin(), shape.end(), array.shape(), array.shape() + array.ndim())) {
    throw py::value_error(
        "out has other shapes or types; expected a result of this receiver for as many slots");
  }
  return array.mutable_data();
}

py::tuple to_tuple(const Report& report) {
  return py::make_tuple(report.converged, report.iterations, name(report.status),
                        name(report.algorithm), report.attempts, report.mismatch,
                        report.noise_variance);
}

template <class Real>
py::object detect(SharedReceiver& self, const py::array& received, py::list& arrays) {
  const bool batch = received.ndim() == 3;
  const Index slots = batch ? received.shape(0) : 1, size = self.devices * self.antennas;
  if (slots > limits::elements / size) {
    throw py::value_error("received has " + std::to_string(slots) + " slots of " +
                          std::to_string(size) + " channel estimates; the limit is " +
                          std::to_string(limits::elements) + " elements");
  }
  const std::array sizes{slots, self.devices, self.antennas};
  const std::array group_sizes{slots, self.groups};
  const auto matrix = std::span(sizes).subspan(!batch), vector = matrix.first(1 + batch);
  const DetectionBuffers<Real> all{
      output<bool>(arrays, 0, vector),
      output<double>(arrays, 1, vector),
      output<double>(arrays, 2, vector),
      output<std::complex<Real>>(arrays, 3, matrix),
      output<std::complex<Real>>(arrays, 4, matrix),
      output<double>(arrays, 5, std::span(group_sizes).subspan(!batch))};
  const auto detect_slot = [&](Receiver& receiver, const ConstMatrixRef& block, Index b) {
    const Index at = b * self.devices;
    return receiver.detect(
        block, DetectionBuffers<Real>{all.active + at, all.llr + at, all.probability + at,
                                      all.channels + b * size, all.posterior_mean + b * size,
                                      all.activity + b * self.groups});
  };
  if (!batch) {
    const ConstMatrixRef block = view(received);
    return to_tuple(self.use([&](Receiver& receiver) { return detect_slot(receiver, block, 0); }));
  }

  std::vector<ConstMatrixRef> blocks;
  blocks.reserve(slots);
  for (Index b = 0; b < slots; ++b) blocks.push_back(view(received, b));
  std::vector<Report> reports(slots);
  for (Index b = 0; b < slots;) {
    // Takes the GIL back now and then, to notice Ctrl-C.
    const auto pause = std::chrono::steady_clock::now() + std::chrono::milliseconds(50);
    self.use([&](Receiver& receiver) {
      do {
        reports[b] = detect_slot(receiver, blocks[b], b);
      } while (++b < slots && std::chrono::steady_clock::now() < pause);
    });
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  }
  py::list rows;
  for (const Report& report : reports) rows.append(to_tuple(report));
  return rows;
}

}  // namespace

void bind_receiver(py::module_& parent) {
  py::module_ module = parent.def_submodule("receiver");
  module.def("instruction_set", &instruction_set, "The kernels that a new Receiver takes.");
  module.def("instruction_sets", &instruction_sets, "The kernels that this processor can run.");
  module.def("viewable", &viewable);

  py::enum_<Algorithm> algorithm(module, "Algorithm");
  for (const Algorithm value :
       {Algorithm::automatic, Algorithm::amp, Algorithm::ep, Algorithm::covariance_ml}) {
    algorithm.value(name(value), value);
  }
  py::enum_<Precision>(module, "Precision")
      .value("single", Precision::float32)
      .value("double", Precision::float64);
  py::class_<Learning>(module, "Learning")
      .def(py::init<bool, bool, bool, bool>(), "activity"_a = false, "noise_variance"_a = false,
           "gain"_a = false, "covariance"_a = false);
  py::class_<ReceiverOptions>(module, "Options")
      .def(py::init<Algorithm, int, Precision, std::vector<double>, std::vector<double>, bool,
                    Learning, bool, std::optional<int>, std::optional<double>,
                    std::optional<double>, std::optional<double>, bool>(),
           "algorithm"_a, "threads"_a, "precision"_a, "threshold"_a, "false_alarm"_a, "per_group"_a,
           "learn"_a, "known_gains"_a, "max_iterations"_a, "time_limit"_a, "tolerance"_a,
           "damping"_a, "screening"_a);

  py::class_<SharedReceiver>(module, "Receiver")
      .def(
          py::init([](const Model& model, const py::array& pilots, const ReceiverOptions& options) {
            const ConstMatrixRef columns = checked_view(pilots);
            const py::gil_scoped_release release;
            return std::make_unique<SharedReceiver>(Receiver(model, columns, options));
          }))
      .def("detect",
           [](SharedReceiver& self, py::handle received, py::list arrays) -> py::object {
             const auto array = py::reinterpret_borrow<py::array>(received);
             if (!py::isinstance<py::array>(received) || array.ndim() < 2 || array.ndim() > 3 ||
                 !viewable(array)) {
               return py::none();
             }
             return self.single ? detect<float>(self, array, arrays)
                                : detect<double>(self, array, arrays);
           })
      .def("known_activity",
           [](SharedReceiver& self, const py::array& received, const Vector<bool>& active) {
             const ConstMatrixRef block = checked_view(received);
             return self.use(
                 [&](Receiver& receiver) { return receiver.known_activity(block, active); });
           })
      .def("update",
           [](SharedReceiver& self, const Model& model) {
             self.use([&](Receiver& receiver) { receiver.update(model); });
           })
      .def("groups",
           [](SharedReceiver& self) {
             const Model model = self.use([](Receiver& receiver) { return receiver.model(); });
             py::list groups;
             for (const Group& group : model.groups()) {
               groups.append(py::make_tuple(group.gain, group.covariance));
             }
             return groups;
           })
      .def("transposed_pilots",
           [](SharedReceiver& self) {
             return self.use([&](Receiver& receiver) {
               Matrix<Complex> rows(self.devices, receiver.model().pilot_length());
               receiver.copy_pilots(rows.data());
               return rows;
             });
           })
      .def_property(
          "learning_state",
          [](SharedReceiver& self) {
            return self.use([](Receiver& receiver) { return receiver.learning_state(); });
          },
          [](SharedReceiver& self, const Vector<double>& state) {
            self.use([&](Receiver& receiver) { receiver.restore_learning_state(state); });
          });
}

}  // namespace grantfree::bindings
