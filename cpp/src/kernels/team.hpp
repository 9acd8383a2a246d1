#pragma once

#include <cstddef>
#include <memory>

namespace grantfree::kernels {

/// Threads that run one job together with the caller. They start again in the child of a fork.
class Team {
 public:
  explicit Team(int size);
  ~Team();

  int size() const { return size_; }

  /// Calls job(thread) once for each thread and waits for all. The job must not throw.
  template <class Job>
  void run(const Job& job) {
    if (size_ == 1) return job(0);
    dispatch([](const void* job, int thread) { (*static_cast<const Job*>(job))(thread); }, &job);
  }

  /// Calls job(i) for every i below `count`, with a range of them on each thread.
  template <class Job>
  void share(std::ptrdiff_t count, const Job& job) {
    run([&](std::ptrdiff_t thread) {
      for (auto i = count * thread / size_; i < count * (thread + 1) / size_; ++i) job(i);
    });
  }

 private:
  using Call = void (*)(const void* job, int thread);
  struct Crew;

  void dispatch(Call call, const void* job);
  void hire();
  void forget_parents_crew();

  int size_;
  std::unique_ptr<Crew> crew_;
};

}  // namespace grantfree::kernels
