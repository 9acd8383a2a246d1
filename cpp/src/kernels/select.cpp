#include <cstdlib>
#include <string>
#include <vector>

#include "grantfree/instruction_set.hpp"
#include "kernels/kernels.hpp"
#include "model/require.hpp"

namespace grantfree {
namespace {

std::vector<const kernels::Variant*> usable() {
  std::vector variants{&kernels::baseline};
#ifdef GRANTFREE_X86
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    variants.push_back(&kernels::avx2);
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl")) {
      variants.push_back(&kernels::avx512);
    }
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
