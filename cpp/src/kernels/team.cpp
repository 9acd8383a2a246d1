#include "kernels/team.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <tuple>
#include <vector>

#include "kernels/denormals.hpp"

#ifdef _WIN32
#include <process.h>
#else
#include <unistd.h>
#endif

namespace grantfree::kernels {
namespace {

/// A number that threads wait on. The wait of std::atomic can miss a change where there is no
/// futex.
struct Counter {
  void announce() {
    const std::scoped_lock lock(mutex);
    changed.notify_all();
  }

  /// Jobs follow each other within microseconds, sooner than a sleeping thread wakes, so poll
  /// first.
  void await(unsigned wanted) {
    const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(300);
    while (std::chrono::steady_clock::now() < patience) {
      if (value == wanted) return;
      std::this_thread::yield();
    }
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return value == wanted; });
  }

  std::atomic<unsigned> value{0};
  std::mutex mutex;
  std::condition_variable changed;
};

}  // namespace

struct Team::Crew {
  Counter round, working;
  Call call = nullptr;  ///< Null tells the threads to end.
  const void* job = nullptr;
  std::vector<std::thread> threads;
  const int process = getpid();

  void serve(int thread) {
    const FlushDenormals flush;
    for (unsigned next = 1;; ++next) {
      round.await(next);
      if (!call) return;
      call(job, thread);
      if (--working.value == 0) working.announce();
    }
  }

  void start(Call next) {
    call = next;
    working.value = threads.size();
    ++round.value;
    round.announce();
  }

  ~Crew() {
    start(nullptr);
    for (std::thread& thread : threads) thread.join();
  }
};

Team::Team(int size) : size_(size) {
  if (size > 1) hire();
}

Team::~Team() { forget_parents_crew(); }

void Team::hire() {
  auto crew = std::make_unique<Crew>();
  for (int thread = 1; thread < size_; ++thread) {
    crew->threads.emplace_back(&Crew::serve, crew.get(), thread);
  }
  crew_ = std::move(crew);
}

void Team::forget_parents_crew() {
  // The threads do not exist in the child of a fork, so they can be neither used nor joined.
  if (crew_ && crew_->process != getpid()) std::ignore = crew_.release();
}

void Team::dispatch(Call call, const void* job) {
  forget_parents_crew();
  if (!crew_) hire();
  crew_->job = job;
  crew_->start(call);
  call(job, 0);
  crew_->working.await(0);
}

}  // namespace grantfree::kernels
