#pragma once

#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace grantfree::bindings {

namespace py = pybind11;
using namespace py::literals;

void bind_model(py::module_& module);
void bind_theory(py::module_& module);
void bind_receiver(py::module_& parent);

}  // namespace grantfree::bindings
