#include "grantfree/receiver.hpp"

#include <pybind11/complex.h>
#include <pybind11/numpy.h>

#include <chrono>
#include <functional>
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
        columns(receiver.model().columns()),
        choices(receiver.model().choices()),
        antennas(receiver.model().antennas()),
        groups(std::ssize(receiver.model().groups())),
        single(receiver.options().precision == Precision::float32) {}

  template <class Action>
  auto use(Action action) {
    const py::gil_scoped_release released;
    const std::scoped_lock lock(mutex);
    return action(receiver);
  }

  Receiver receiver;
  std::mutex mutex;
  const Index devices, columns, choices, antennas, groups;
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

/// The name of a field of the Python Detection, made once.
#define GRANTFREE_FIELD(text)                                        \
  ([] {                                                              \
    static const py::handle name = PyUnicode_InternFromString(text); \
    return name;                                                     \
  }())

template <class Scalar>
using Array = py::array_t<Scalar, py::array::c_style>;
using Shape = std::span<const Index>;

template <class Scalar>
Array<Scalar> make_array(Shape shape) {
  return Array<Scalar>(py::array::ShapeContainer(shape.begin(), shape.end()));
}

[[noreturn]] void refuse_out() {
  throw py::value_error(
      "out has other shapes or types; expected a result of this receiver for as many slots");
}

/// The memory of an array of an earlier result, checked to serve as it is.
template <class Scalar>
Scalar* reused(py::handle earlier, Shape shape) {
  auto array = py::reinterpret_borrow<Array<Scalar>>(earlier);
  if (!py::isinstance<Array<Scalar>>(array) || !array.writeable() ||
      !std::equal(shape.begin(), shape.end(), array.shape(), array.shape() + array.ndim())) {
    refuse_out();
  }
  return array.mutable_data();
}

/// An array of the result, which is made if that is `fresh`.
template <class Scalar>
Scalar* output(py::handle result, bool fresh, py::handle field, Shape shape) {
  if (fresh) result.attr(field) = make_array<Scalar>(shape);
  return reused<Scalar>(py::getattr(result, field, py::none()), shape);
}

/// A dense array of channels is written only where someone has already read it.
template <class Scalar>
Scalar* output_if_read(py::handle result, bool fresh, py::handle field, Shape shape) {
  if (fresh) return nullptr;
  const py::dict made = result.attr(GRANTFREE_FIELD("__dict__"));
  return made.contains(field) ? reused<Scalar>(made[field], shape) : nullptr;
}

/// Hands the list over to the result. `shape` is that of its channels, but for their number.
template <class Real>
void write_list(py::handle result, std::unique_ptr<ChannelList<Real>> list,
                std::vector<Index> shape) {
  const ChannelList<Real>& kept = *list;
  const py::capsule owner(list.release(),
                          [](void* own) { delete static_cast<ChannelList<Real>*>(own); });
  shape[0] = std::ssize(kept.devices);
  result.attr(GRANTFREE_FIELD("_places")) = Array<Index>(shape[0], kept.devices.data(), owner);
  result.attr(GRANTFREE_FIELD("reported_channels")) =
      Array<std::complex<Real>>(shape, kept.values.data(), owner);
}

/// Sets the fields that describe the slots: scalars for one, and arrays for a batch.
void write_reports(py::handle result, std::span<const Report> reports, bool batch) {
  const auto write = [&](py::handle field, const char* dtype, auto get) {
    if (!batch) return py::setattr(result, field, py::cast(std::invoke(get, reports[0])));
    py::list values;
    for (const Report& report : reports) values.append(std::invoke(get, report));
    result.attr(field) = py::module_::import("numpy").attr("array")(values, dtype);
  };
  write(GRANTFREE_FIELD("converged"), "bool", &Report::converged);
  write(GRANTFREE_FIELD("iterations"), "int", &Report::iterations);
  write(GRANTFREE_FIELD("status"), "str", [](const Report& report) { return name(report.status); });
  write(GRANTFREE_FIELD("algorithm"), "str",
        [](const Report& report) { return name(report.algorithm); });
  write(GRANTFREE_FIELD("attempts"), "int", &Report::attempts);
  write(GRANTFREE_FIELD("mismatch"), "bool", &Report::mismatch);
  write(GRANTFREE_FIELD("noise_variance"), "float", &Report::noise_variance);
}

template <class Real>
DetectionBuffers<Real> outputs(const SharedReceiver& self, py::handle result, bool fresh,
                               Shape matrix, bool batch) {
  using Channel = std::complex<Real>;
  const py::handle has_choices = GRANTFREE_FIELD("_has_choices");
  if (fresh) result.attr(has_choices) = self.choices > 1;
  if (!py::getattr(result, has_choices, py::none()).is(py::bool_(self.choices > 1))) refuse_out();
  const Shape vector = matrix.first(1 + batch);
  const std::array groups{matrix[0], self.groups};
  DetectionBuffers<Real> all{
      .active = output<bool>(result, fresh, GRANTFREE_FIELD("active"), vector),
      .llr = output<double>(result, fresh, GRANTFREE_FIELD("llr"), vector),
      .probability = output<double>(result, fresh, GRANTFREE_FIELD("probability"), vector),
      .channels = output_if_read<Channel>(result, fresh, GRANTFREE_FIELD("channels"), matrix),
      .posterior_mean =
          output_if_read<Channel>(result, fresh, GRANTFREE_FIELD("posterior_mean"), matrix),
      .activity =
          output<double>(result, fresh, GRANTFREE_FIELD("activity"), Shape(groups).subspan(!batch)),
      .error_variance = output<double>(result, fresh, GRANTFREE_FIELD("error_variance"), vector)};
  if (self.choices > 1) {
    all.choice = output<Index>(result, fresh, GRANTFREE_FIELD("choice"), vector);
    all.choice_probability =
        output<double>(result, fresh, GRANTFREE_FIELD("choice_probability"), vector);
  }
  return all;
}

/// Detects slot after slot, and takes the GIL back now and then, to notice Ctrl-C.
template <class Action>
void for_slots(SharedReceiver& self, Index slots, Action action) {
  for (Index b = 0; b < slots;) {
    const auto pause = std::chrono::steady_clock::now() + std::chrono::milliseconds(50);
    self.use([&](Receiver& receiver) {
      do {
        action(receiver, b);
      } while (++b < slots && std::chrono::steady_clock::now() < pause);
    });
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  }
}

template <class Real>
void detect(SharedReceiver& self, const py::array& received, py::handle result, bool fresh) {
  const bool batch = received.ndim() == 3;
  const Index slots = batch ? received.shape(0) : 1,
              size = self.devices * self.columns * self.antennas;
  if (batch && slots > limits::elements / size) {
    throw py::value_error("received has " + std::to_string(slots) + " slots of " +
                          std::to_string(size) + " channel estimates; the limit is " +
                          std::to_string(limits::elements) + " elements");
  }
  std::vector sizes{slots, self.devices, self.columns, self.antennas};
  if (self.columns == 1) sizes.erase(sizes.begin() + 2);
  const auto all = outputs<Real>(self, result, fresh, Shape(sizes).subspan(!batch), batch);
  auto list = std::make_unique<ChannelList<Real>>();
  list->plausible = true;

  std::vector<ConstMatrixRef> blocks;
  blocks.reserve(slots);
  for (Index b = 0; b < slots; ++b) blocks.push_back(view(received, b));
  std::vector<Report> reports(slots);
  for_slots(self, slots, [&](Receiver& receiver, Index b) {
    const Index at = b * self.devices;
    const size_t listed = list->devices.size();
    const auto from = [](auto* array, Index first) { return array ? array + first : nullptr; };
    reports[b] = receiver.detect(
        blocks[b],
        DetectionBuffers<Real>{all.active + at, all.llr + at, all.probability + at,
                               from(all.channels, b * size), from(all.posterior_mean, b * size),
                               all.activity + b * self.groups, all.error_variance + at,
                               from(all.choice, at), from(all.choice_probability, at), list.get()});
    for (Index& place : std::span(list->devices).subspan(listed)) place += at;
  });
  write_list(result, std::move(list), {sizes.begin() + 1, sizes.end()});
  write_reports(result, reports, batch);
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
            const py::gil_scoped_release released;
            return std::make_unique<SharedReceiver>(Receiver(model, columns, options));
          }))
      .def(py::init([](const Model& model, std::vector<Index> rows, Index devices,
                       const ReceiverOptions& options) {
        const py::gil_scoped_release released;
        return std::make_unique<SharedReceiver>(
            Receiver(model, pilots::Fourier{std::move(rows), devices}, options));
      }))
      .def("detect",
           [](SharedReceiver& self, py::handle received, py::handle result, bool fresh) {
             const auto array = py::reinterpret_borrow<py::array>(received);
             if (!py::isinstance<py::array>(received) || array.ndim() < 2 || array.ndim() > 3 ||
                 !viewable(array)) {
               return false;
             }
             (self.single ? detect<float> : detect<double>)(self, array, result, fresh);
             return true;
           })
      .def("known_activity",
           [](SharedReceiver& self, const py::array& received, const Vector<bool>& active,
              const Vector<Index>& choice) {
             const ConstMatrixRef block = checked_view(received);
             return self.use([&](Receiver& receiver) {
               return receiver.known_activity(block, active, choice);
             });
           })
      .def("update",
           [](SharedReceiver& self, const Model& model) {
             self.use([&](Receiver& receiver) { receiver.update(model); });
           })
      .def("model",
           [](SharedReceiver& self) {
             return self.use([](Receiver& receiver) { return receiver.model(); });
           })
      .def("transposed_pilots",
           [](SharedReceiver& self) {
             return self.use([&](Receiver& receiver) {
               Matrix<Complex> rows(self.devices * self.columns, receiver.model().pilot_length());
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
