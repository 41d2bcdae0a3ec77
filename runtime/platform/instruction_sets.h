// The processors that odec generates code for. The compiler, the runtime and the build all read this list.
#pragma once

#include <algorithm>
#include <string_view>

namespace odec::platform {

struct InstructionSet {
  std::string_view name;  // as `--isa` takes it
  const char* processor;  // as LLVM calls it
  int vector_bits;
  std::string_view sleef_suffix;
  bool has_fma_and_rounding;
  bool (*is_on_this_machine)();
};

// The best first. A processor that has one has all that follow it.
inline constexpr InstructionSet instruction_sets[] = {
    {"avx512", "x86-64-v4", 512, "avx512f", true, [] { return __builtin_cpu_supports("x86-64-v4") != 0; }},
    {"avx2", "x86-64-v3", 256, "avx2", true, [] { return __builtin_cpu_supports("x86-64-v3") != 0; }},
    {"sse2", "x86-64", 128, "sse2", false, [] { return true; }},
};

// Null for an unknown name.
inline const InstructionSet* find_instruction_set(std::string_view name) {
  const InstructionSet* found = std::ranges::find(instruction_sets, name, &InstructionSet::name);
  return found == std::end(instruction_sets) ? nullptr : found;
}

inline const InstructionSet& host_instruction_set() {
  return *std::ranges::find_if(instruction_sets, [](const auto& set) { return set.is_on_this_machine(); });
}

}  // namespace odec::platform
