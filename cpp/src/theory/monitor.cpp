#include "grantfree/monitor.hpp"

#include <utility>

namespace grantfree {
namespace {

using Clock = std::chrono::steady_clock;

/// Soon enough to feel immediate, and rare enough to cost nothing.
constexpr std::chrono::milliseconds interval(50);

thread_local Monitor* current = nullptr;

}  // namespace

Monitor::Monitor(Callback callback)
    : callback_(std::move(callback)),
      outer_(std::exchange(current, this)),
      due_(Clock::now() + interval) {}

Monitor::~Monitor() { current = outer_; }

void Monitor::poll() {
  if (!current || Clock::now() < current->due_) return;
  current->due_ = Clock::now() + interval;
  current->callback_(current->done_);
}

void Monitor::report(double done) {
  if (current) current->done_ = done;
  poll();
}

}  // namespace grantfree
