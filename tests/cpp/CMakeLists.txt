file(GLOB sources CONFIGURE_DEPENDS test_*.cpp)
# Counting allocations needs glibc's allocator, which sanitizers replace, and real sizes,
# which are too slow to emulate.
include(CheckFunctionExists)
check_function_exists(__libc_malloc HAVE_GLIBC_MALLOC)
if(NOT HAVE_GLIBC_MALLOC OR CMAKE_CXX_FLAGS MATCHES "sanitize" OR CMAKE_CROSSCOMPILING)
  list(FILTER sources EXCLUDE REGEX "test_allocation")
endif()

if(WIN32)
  # Windows has no run path, and looks for the library beside the program.
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:grantfree>)
endif()

find_package(Threads REQUIRED)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE grantfree::grantfree Threads::Threads)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# Tests of the parts need symbols that the library hides, so they link its object files.
get_target_property(kernels grantfree GRANTFREE_KERNELS)
add_library(grantfree_parts STATIC $<TARGET_OBJECTS:grantfree> ${kernels})
set_target_properties(grantfree_parts PROPERTIES LINKER_LANGUAGE CXX)
target_include_directories(grantfree_parts INTERFACE . ../../cpp/src ../../cpp/include)
target_compile_definitions(grantfree_parts INTERFACE grantfree_EXPORTS)
target_link_libraries(grantfree_parts INTERFACE Eigen3::Eigen Threads::Threads)
file(GLOB sources CONFIGURE_DEPENDS parts/test_*.cpp)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_compile_options(${name} PRIVATE -O1)
  target_link_libraries(${name} PRIVATE grantfree_parts)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
