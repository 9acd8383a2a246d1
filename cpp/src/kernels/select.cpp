#include <cstdlib>
#include <string>
#include <vector>

#include "grantfree/instruction_set.hpp"
#include "kernels/kernels.hpp"
#include "model/require.hpp"

#ifdef GRANTFREE_X86
#include <cpuid.h>
#endif

namespace grantfree {
namespace {

/// Asks the processor itself, since clang cannot link __builtin_cpu_supports for MSVC's runtime.
std::vector<const kernels::Variant*> usable() {
  std::vector variants{&kernels::baseline};
#ifdef GRANTFREE_X86
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned unused = 0, basic = 0, extended = 0, more = 0, saved = 0;
  __get_cpuid(1, &unused, &unused, &basic, &unused);
  __get_cpuid_count(7, 0, &unused, &extended, &more, &unused);
  if (!has(basic, bit_OSXSAVE | bit_AVX | bit_FMA) || !has(extended, bit_AVX2)) return variants;

  // The operating system must also save the wider registers when it switches threads.
  constexpr unsigned ymm_state = 0x06, zmm_state = 0xe6;
  asm volatile("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
  if (has(saved, ymm_state)) variants.push_back(&kernels::avx2);
  if (has(saved, zmm_state) &&
      has(extended, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL)) {
    variants.push_back(has(more, bit_AVX512VNNI) ? &kernels::avx512_vnni : &kernels::avx512);
  }
#endif
  return variants;
}

}  // namespace

const kernels::Variant& kernels::select() {
  const char* wanted = std::getenv("GRANTFREE_ISA");
  const Variant* chosen = nullptr;
  std::string names;
  for (const Variant* variant : usable()) {
    if (!wanted || !*wanted || std::string(wanted) == variant->name) chosen = variant;
    names += std::string(names.empty() ? "" : ", ") + variant->name;
  }
  require(chosen != nullptr, "GRANTFREE_ISA is '", wanted, "'; this processor runs ", names);
  return *chosen;
}

std::string instruction_set() { return kernels::select().name; }

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const kernels::Variant* variant : usable()) names.emplace_back(variant->name);
  return names;
}

}  // namespace grantfree
