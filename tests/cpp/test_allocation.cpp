// Counts every allocation in the process by standing in for glibc's entry points.

#include <atomic>

#include "check.hpp"
#include "uplink.hpp"

namespace {
std::atomic<long> allocations{0};
}

extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);

#pragma GCC visibility push(default)
void* malloc(size_t size) noexcept { return ++allocations, __libc_malloc(size); }
void* calloc(size_t count, size_t size) noexcept {
  return ++allocations, __libc_calloc(count, size);
}
void* realloc(void* block, size_t size) noexcept {
  return ++allocations, __libc_realloc(block, size);
}
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return ++allocations, __libc_memalign(alignment, size);
}
#pragma GCC visibility pop
}

using namespace grantfree;

namespace {

/// Returns how many slots took more than one attempt.
int detects_without_allocating(Uplink uplink, int slots) {
  int retries = 0;
  for (const ReceiverOptions& options : all_options()) {
    if (options.per_group && uplink.model.distributed()) continue;
    const Uplink::Slot first = uplink.draw();
    const long before_set_up = allocations;
    Receiver receiver(uplink.model, uplink.pilots, options);
    CHECK(allocations > before_set_up + 20);  // The count sees inside the library.
    Detection found;
    receiver.detect(first.received, found);
    for (int i = 0; i < slots; ++i) {
      const Uplink::Slot slot = uplink.draw();
      const long before = allocations;
      receiver.detect(slot.received, found);
      CHECK(allocations == before);
      retries += found.attempts > 1 && !options.learn.activity;
    }
  }
  return retries;
}

}  // namespace

int main() {
  detects_without_allocating({2000, 150, 64, 0.05}, 2);
  detects_without_allocating({600, 50, 64, 0.05, 10}, 1);
  detects_without_allocating({40, 14, 72, 0.1, 72}, 1);
  detects_without_allocating({30, 8, 4, 0.1}, 20);
  Uplink twins(100, 20, 8, 0.1);
  twins.pilots.rightCols(50) = twins.pilots.leftCols(50);
  detects_without_allocating(twins, 5);
  detects_without_allocating({100, 10, 64, 0.15}, 5);
  detects_without_allocating({100, 14, 8, 0.1, 3}, 5);
  for (const Index length : {16, 32}) {
    Uplink network(200, length, 12, 0.05);
    network.distribute({{1, 1}, {6, 1}, {2, 1}, {3, 1}});
    detects_without_allocating(network, 5);
  }
  CHECK(detects_without_allocating({1000, 64, 4, 0.05}, 6) > 0);
}
