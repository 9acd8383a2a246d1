#pragma once

#include <Python.h>

#include <chrono>
#include <thread>

namespace grantfree::bindings {

/// Releases the GIL for its lifetime. Unlike pybind11's guard, it is safe in a daemon thread.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;

  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // An interpreter that is exiting ends the thread by unwinding its stack, which would abort
      // the process here. The thread waits for the exit instead, as it does from Python 3.14 on.
      for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace grantfree::bindings
