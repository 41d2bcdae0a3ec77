// The processors that odec generates code for. The compiler, the runtime and the build all read this list.
#pragma once

#include <algorithm>
#include <string_view>

namespace odec::platform {

#ifdef __aarch64__
#define ODEC_X86_HAS(level) false
inline constexpr bool is_arm = true;
#else
#define ODEC_X86_HAS(level) (__builtin_cpu_supports(level) != 0)
inline constexpr bool is_arm = false;
#endif

struct InstructionSet {
  std::string_view name;          // as `--isa` takes it
  std::string_view architecture;  // this and the processor as LLVM calls them
  const char* processor;
  int vector_bits;
  std::string_view sleef_suffix;
  bool has_fma_and_rounding;
  bool (*is_on_this_machine)();
};

// The best first. A processor that has one has all of its architecture that follow it.
inline constexpr InstructionSet instruction_sets[] = {
    {"avx512", "x86_64", "x86-64-v4", 512, "avx512f", true, [] { return ODEC_X86_HAS("x86-64-v4"); }},
    {"avx2", "x86_64", "x86-64-v3", 256, "avx2", true, [] { return ODEC_X86_HAS("x86-64-v3"); }},
    {"sse2", "x86_64", "x86-64", 128, "sse2", false, [] { return !is_arm; }},
    {"neon", "aarch64", "generic", 128, "advsimd", true, [] { return is_arm; }},
};
#undef ODEC_X86_HAS

// Null for an unknown name.
inline const InstructionSet* find_instruction_set(std::string_view name) {
  const InstructionSet* found = std::ranges::find(instruction_sets, name, &InstructionSet::name);
  return found == std::end(instruction_sets) ? nullptr : found;
}

inline const InstructionSet& host_instruction_set() {
  return *std::ranges::find_if(instruction_sets, [](const auto& set) { return set.is_on_this_machine(); });
}

}  // namespace odec::platform
