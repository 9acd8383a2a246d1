# Provides Eigen3::Eigen: the host project's, the wheel's pinned build requirement, the system's, or
# a pinned download, in that order.
if(TARGET Eigen3::Eigen)
  return()
endif()

if(GRANTFREE_PYTHON)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "from importlib.metadata import distribution as d; print(d('cmeel-eigen').locate_file('cmeel.prefix'))"
    OUTPUT_VARIABLE eigen_prefix OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  find_package(Eigen3 REQUIRED CONFIG PATHS "${eigen_prefix}" NO_DEFAULT_PATH)
else()
  find_package(Eigen3 QUIET CONFIG)
endif()

if(NOT TARGET Eigen3::Eigen)
  include(FetchContent)
  # SOURCE_SUBDIR names no folder, so that only the headers are used and Eigen's build is not run.
  FetchContent_Declare(eigen GIT_REPOSITORY https://gitlab.com/libeigen/eigen.git GIT_TAG 3.4.1
                       GIT_SHALLOW ON SOURCE_SUBDIR headers-only)
  FetchContent_MakeAvailable(eigen)
  add_library(Eigen3::Eigen INTERFACE IMPORTED GLOBAL)
  target_include_directories(Eigen3::Eigen INTERFACE "${eigen_SOURCE_DIR}")
  set(GRANTFREE_SHIPS_EIGEN ON)
endif()
