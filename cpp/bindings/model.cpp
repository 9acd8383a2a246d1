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
      .def(py::init([](Index devices, double activity, Vector<double> gain,
                       Matrix<Complex> covariance, std::string name) {
             Group group(devices, activity, std::move(gain), std::move(covariance));
             group.name = std::move(name);
             return group;
           }),
           "devices"_a, "activity"_a, "gain"_a, "covariance"_a, "name"_a)
      .def_readonly("activity", &Group::activity)
      .def_readonly("gain", &Group::gain)
      .def_readonly("covariance", &Group::covariance);

  py::class_<Model>(module, "Model")
      .def(py::init<std::vector<Group>, Index, Index, double>(), "groups"_a, "antennas"_a,
           "pilot_length"_a, "noise_variance"_a)
      .def("replace", &Model::replace)
      .def_property_readonly("groups", &Model::groups)
      .def_property_readonly("antennas", &Model::antennas)
      .def_property_readonly("pilot_length", &Model::pilot_length)
      .def("factor", [](const Model& model, size_t group) {
        if (group >= model.groups().size()) throw py::index_error("no such group");
        return model.factor(static_cast<Index>(group));
      });
}

}  // namespace grantfree::bindings
