file(GLOB sources CONFIGURE_DEPENDS test_*.cpp)
# Counting allocations needs glibc's allocator, which sanitizers replace, and real sizes,
# which are too slow to emulate.
include(CheckFunctionExists)
check_function_exists(__libc_malloc HAVE_GLIBC_MALLOC)
if(NOT HAVE_GLIBC_MALLOC OR CMAKE_CXX_FLAGS MATCHES "sanitize" OR CMAKE_CROSSCOMPILING)
  list(FILTER sources EXCLUDE REGEX "test_allocation")
endif()

find_package(Threads REQUIRED)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE grantfree::grantfree Threads::Threads)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
