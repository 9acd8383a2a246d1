#pragma once

#include <cstdio>
#include <cstdlib>

/// Ends the test program at the first condition that does not hold, also in release builds.
#define CHECK(condition)                                                           \
  do {                                                                             \
    if (!(condition)) {                                                            \
      std::fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
      std::exit(1);                                                                \
    }                                                                              \
  } while (false)

inline void choose_instruction_set(const char* name) {
#ifdef _WIN32
  _putenv_s("GRANTFREE_ISA", name);
#else
  setenv("GRANTFREE_ISA", name, 1);
#endif
}
