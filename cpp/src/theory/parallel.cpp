#include "theory/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "grantfree/monitor.hpp"

namespace grantfree {

void in_parallel(Index count, Index threads, const std::function<void(Index)>& job) {
  std::atomic<Index> next = 0, done = 0;
  std::atomic<bool> stopped = false;
  const auto work = [&] {
    const Monitor monitor([&](double) {
      if (stopped) throw std::runtime_error("stopped");
    });
    for (Index index = next++; index < count && !stopped; index = next++, ++done) job(index);
  };
  std::vector<std::future<void>> workers;  // Each waits for its thread when it is destroyed.
  try {
    while (std::ssize(workers) < std::min(threads, count)) {
      workers.push_back(std::async(std::launch::async, work));
    }
    for (auto& worker : workers) {
      while (worker.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
        Monitor::report(done / static_cast<double>(count));
      }
      worker.get();
    }
  } catch (...) {
    stopped = true;
    throw;
  }
}

}  // namespace grantfree
