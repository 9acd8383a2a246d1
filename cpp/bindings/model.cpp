#include "grantfree/model.hpp"

#include "bindings.hpp"

namespace grantfree::bindings {

void bind_model(py::module_& module) {
  module.attr("MAX_DEVICES") = limits::devices;
  module.attr("MAX_GROUPS") = limits::groups;
  module.attr("MAX_ANTENNAS") = limits::antennas;
  module.attr("MAX_PILOT_LENGTH") = limits::pilot_length;
  module.attr("MAX_ELEMENTS") = limits::elements;

  py::class_<Group>(module, "Group")
      .def(py::init<Index, double, Vector<double>, Matrix<Complex>>(), "devices"_a, "activity"_a,
           "gain"_a, "covariance"_a);

  py::class_<Model>(module, "Model")
      .def(py::init<std::vector<Group>, Index, Index, double>(), "groups"_a, "antennas"_a,
           "pilot_length"_a, "noise_variance"_a)
      .def("factor", [](const Model& model, size_t group) {
        if (group >= model.groups().size()) throw py::index_error("no such group");
        return model.factor(static_cast<Index>(group));
      });
}

}  // namespace grantfree::bindings
