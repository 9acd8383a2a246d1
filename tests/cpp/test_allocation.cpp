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
    Detection found, sparse;
    sparse.dense = false;
    receiver.detect(first.received, found);
    for (int i = 0; i < slots; ++i) {
      const Uplink::Slot slot = uplink.draw();
      const long before = allocations;
      receiver.detect(slot.received, found);
      CHECK(allocations == before);
      retries += found.attempts > 1 && !options.learn.activity;
      if (i > 0) continue;
      receiver.detect(slot.received, sparse);
      const long grown = allocations;
      receiver.detect(slot.received, sparse);
      CHECK(allocations == grown);
    }
  }
  return retries;
}

void several_columns_allocate_nothing(const Signature& signature, double cycles = 0) {
  Uplink isotropic(40, 32, 8, 0.1), correlated(30, 24, 6, 0.1, 3), network(30, 24, 6, 0.1),
      crowded(30, 8, 16, 0.2);
  network.distribute({{1, 1}, {3, 1}, {2, 1}});
  for (Uplink* uplink : {&isotropic, &correlated, &network, &crowded}) {
    uplink->widen(signature, cycles);
    detects_without_allocating(*uplink, 2);
  }
  const Index half = isotropic.pilots.cols() / 2;
  isotropic.pilots.rightCols(half) = isotropic.pilots.leftCols(half);
  detects_without_allocating(isotropic, 2);
}

}  // namespace

int main() {
  several_columns_allocate_nothing({4});
  several_columns_allocate_nothing({5}, 0.2);
  several_columns_allocate_nothing({1, {0.7, 0.2, 0.1}});
  several_columns_allocate_nothing({3, {0.7, 0.3}}, 0.3);
  Uplink wide(4, 32, 4, 0.4);
  wide.widen({150}, 0.05);
  detects_without_allocating(wide, 2);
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
