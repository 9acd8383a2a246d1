#pragma once

#include <chrono>
#include <functional>

#include "grantfree/types.hpp"

namespace grantfree {

/// Follows the theory calls that this thread makes while it lives, and can cancel them.
class GRANTFREE_API Monitor {
 public:
  /// Called some 20 times a second with the share of the work that is done, or 0 if that is not
  /// known. To cancel, throw: the exception leaves the theory call as it is.
  using Callback = std::function<void(double done)>;

  explicit Monitor(Callback callback);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor();

  /// Long loops of the library call these. They do nothing unless the thread has a monitor.
  static void poll();
  static void report(double done);

 private:
  Callback callback_;
  Monitor* outer_;
  double done_ = 0;
  std::chrono::steady_clock::time_point due_;
};

}  // namespace grantfree
