execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.metadata as m, pybind11; print(pybind11.get_cmake_dir(), next(f.locate() for f in m.files('pybind11') if f.name == 'LICENSE'), sep=';')"
  OUTPUT_VARIABLE paths OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
list(POP_FRONT paths pybind11_DIR pybind11_licence)
# Windows gives backslashes, which the generated install script would read as escapes.
string(REPLACE "\\" "/" pybind11_licence "${pybind11_licence}")
find_package(pybind11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
pybind11_add_module(_core NO_EXTRAS ${sources})
target_link_libraries(_core PRIVATE grantfree)
target_compile_definitions(_core PRIVATE GRANTFREE_VERSION="${PROJECT_VERSION}")
set_target_properties(_core PROPERTIES INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/lib")
install(TARGETS _core DESTINATION grantfree)
install(FILES "${pybind11_licence}" DESTINATION grantfree/share/licenses RENAME pybind11.txt)
