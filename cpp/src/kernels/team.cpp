#include "kernels/team.hpp"

#include <atomic>
#include <chrono>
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

/// Jobs follow each other within microseconds, sooner than a sleeping thread wakes, so poll first.
void await_change(const std::atomic<unsigned>& value, unsigned old) {
  const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(300);
  while (value == old && std::chrono::steady_clock::now() < patience) std::this_thread::yield();
  value.wait(old);
}

}  // namespace

struct Team::Crew {
  std::atomic<unsigned> round{0}, working{0};
  Call call = nullptr;  ///< Null tells the threads to end.
  const void* job = nullptr;
  std::vector<std::thread> threads;
  const int process = getpid();

  void serve(int thread) {
    const FlushDenormals flush;
    for (unsigned done = 0;; ++done) {
      await_change(round, done);
      if (!call) return;
      call(job, thread);
      if (--working == 0) working.notify_one();
    }
  }

  void start(Call next) {
    call = next;
    working = threads.size();
    ++round;
    round.notify_all();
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
  while (const unsigned left = crew_->working) await_change(crew_->working, left);
}

}  // namespace grantfree::kernels
