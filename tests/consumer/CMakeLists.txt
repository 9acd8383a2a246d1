# A project outside the tree, which takes grantfree from an install or from GRANTFREE_SOURCE.
cmake_minimum_required(VERSION 3.21)
project(consumer CXX)
set(CMAKE_CXX_STANDARD 17)

if(GRANTFREE_SOURCE)
  include(FetchContent)
  FetchContent_Declare(grantfree SOURCE_DIR ${GRANTFREE_SOURCE})
  FetchContent_MakeAvailable(grantfree)
else()
  find_package(grantfree 0.1 REQUIRED)
endif()

add_executable(plain consumer.cpp)
add_executable(tuned consumer.cpp)
target_compile_options(tuned PRIVATE -O2 -march=native)
target_compile_definitions(tuned PRIVATE EIGEN_MAX_ALIGN_BYTES=64 EIGEN_DEFAULT_TO_ROW_MAJOR)
target_link_libraries(plain PRIVATE grantfree::grantfree)
target_link_libraries(tuned PRIVATE grantfree::grantfree)

enable_testing()
add_test(NAME flags_change_nothing
         COMMAND sh -c "$<TARGET_FILE:plain> >a && $<TARGET_FILE:tuned> >b && test -s a && cmp a b")
