#pragma once

#include <chrono>
#include <optional>

#include "grantfree/receiver_options.hpp"

namespace grantfree::receiver {

/// The iterations and the time that are left for a slot, or for one run within it.
struct Budget {
  using Clock = std::chrono::steady_clock;

  /// For a slot that starts now.
  static Budget of(const ReceiverOptions& options) {
    Budget budget{.iterations = options.max_iterations};
    if (options.time_limit) {
      const std::chrono::duration<double> limit(*options.time_limit);
      budget.deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(limit);
    }
    return budget;
  }

  bool late() const { return deadline && Clock::now() >= *deadline; }
  /// The limit that ends a run after so many iterations and so much work, if any does.
  std::optional<Status> limit_after(int done, double worked) const {
    if ((iterations && done >= *iterations) || (work && worked >= *work)) {
      return Status::iteration_limit;
    }
    if (late()) return Status::time_limit;
    return {};
  }

  std::optional<int> iterations{};
  std::optional<double> work{};  ///< See Outcome::work.
  std::optional<Clock::time_point> deadline{};
};

}  // namespace grantfree::receiver
