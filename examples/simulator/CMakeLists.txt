# cmake -S examples/simulator -B build/simulator -Dgrantfree_DIR="$(grantfree --cmake-dir)"
cmake_minimum_required(VERSION 3.21)
project(simulator CXX)

find_package(grantfree REQUIRED)
find_package(Threads REQUIRED)
add_executable(simulator simulator.cpp)
target_link_libraries(simulator PRIVATE grantfree::grantfree Threads::Threads)
