#include "grantfree/model.hpp"

#include "bindings.hpp"

namespace grantfree::bindings {
namespace {

/// The antennas and the noise variance of each access point.
using Points = std::vector<std::pair<Index, double>>;

std::vector<AccessPoint> access_points(const Points& points) {
  std::vector<AccessPoint> result;
  result.reserve(points.size());
  for (const auto& [antennas, noise_variance] : points) {
    result.push_back({antennas, noise_variance});
  }
  return result;
}

/// `activity` has one value for all devices, or one each.
Group with_activity(Group group, const Vector<double>& activity) {
  const bool shared = activity.size() == 1;
  group.activity = shared ? activity[0] : 0;
  group.device_activity = shared ? Vector<double>() : activity;
  return group;
}

}  // namespace

void bind_model(py::module_& module) {
  module.attr("MAX_DEVICES") = limits::devices;
  module.attr("MAX_COLUMNS") = limits::columns;
  module.attr("MAX_GROUPS") = limits::groups;
  module.attr("MAX_ANTENNAS") = limits::antennas;
  module.attr("MAX_PILOT_LENGTH") = limits::pilot_length;
  module.attr("MAX_ELEMENTS") = limits::elements;

  using Matrices = std::vector<Matrix<Complex>>;
  py::class_<Group>(module, "Group")
      .def(py::init([](Index devices, const Vector<double>& activity, Vector<double> gain,
                       Matrix<Complex> covariance, std::string name, Matrix<double> link_gain,
                       Matrices device_covariance) {
             Group group(devices, 0, std::move(gain), std::move(covariance));
             group.name = std::move(name);
             if (link_gain.size() > 0) group.link_gain = std::move(link_gain);
             if (!device_covariance.empty()) group.device_covariance = std::move(device_covariance);
             return with_activity(std::move(group), activity);
           }),
           "devices"_a, "activity"_a, "gain"_a, "covariance"_a, "name"_a, "link_gain"_a,
           "device_covariance"_a)
      .def("with_activity", &with_activity)
      .def_readonly("activity", &Group::activity)
      .def_readonly("device_activity", &Group::device_activity)
      .def_readonly("gain", &Group::gain)
      .def_readonly("covariance", &Group::covariance)
      .def_property_readonly(
          "link_gain", [](const Group& group) -> const Matrix<double>& { return *group.link_gain; })
      .def_property_readonly("device_covariance",
                             [](const Group& group) { return *group.device_covariance; });

  py::class_<Signature>(module, "Signature")
      .def(py::init<Index, std::vector<double>, bool>(), "choices"_a, "paths"_a, "grid"_a);

  py::class_<Model>(module, "Model")
      .def(py::init([](std::vector<Group> groups, const Points& points, Index pilot_length,
                       Signature signature) {
             return Model(std::move(groups), access_points(points), pilot_length,
                          std::move(signature));
           }),
           "groups"_a, "access_points"_a, "pilot_length"_a, "signature"_a)
      .def("replace",
           [](const Model& model, std::vector<Group> groups, const Points& points,
              Index pilot_length, Signature signature) {
             return model.replace(std::move(groups), access_points(points), pilot_length,
                                  std::move(signature));
           })
      .def_property_readonly("groups", &Model::groups)
      .def_property_readonly("antennas", &Model::antennas)
      .def_property_readonly("pilot_length", &Model::pilot_length)
      .def(
          "factor",
          [](const Model& model, size_t group, Index device) {
            if (group >= model.groups().size()) throw py::index_error("no such group");
            if (device < 0 || device >= model.groups()[group].devices) {
              throw py::index_error("no such device");
            }
            return model.factor(static_cast<Index>(group), device);
          },
          "group"_a, "device"_a = 0);
}

}  // namespace grantfree::bindings
