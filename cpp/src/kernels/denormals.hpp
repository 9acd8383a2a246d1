#pragma once

#include <cfenv>
#include <cstdint>

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

namespace grantfree::kernels {

/// While it lives, this thread rounds to nearest, traps nothing and flushes denormals, which the
/// tiny probabilities of silent devices would make at a hundred times the cost of normal numbers.
/// It then restores the caller's state, exception flags included.
class FlushDenormals {
 public:
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

#ifdef __SSE2__
  FlushDenormals() : saved_(_mm_getcsr()) {
    constexpr unsigned denormals_are_zero = 0x40;
    _mm_setcsr(_MM_MASK_MASK | _MM_FLUSH_ZERO_ON | denormals_are_zero);
  }
  ~FlushDenormals() { _mm_setcsr(saved_); }

 private:
  unsigned saved_;
#else
  FlushDenormals() {
    std::feholdexcept(&saved_);
#ifdef __aarch64__
    constexpr std::uint64_t flush_to_zero = 1 << 24;
    asm volatile("msr fpcr, %0" : : "r"(flush_to_zero));
#endif
  }
  ~FlushDenormals() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
#endif
};

}  // namespace grantfree::kernels
