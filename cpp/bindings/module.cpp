#include "bindings.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace grantfree::bindings;
  module.attr("__version__") = GRANTFREE_VERSION;
  bind_model(module);
  bind_theory(module);
  bind_receiver(module);
}
