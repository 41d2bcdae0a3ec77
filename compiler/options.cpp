#include "compiler/options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "compiler/support/errors.h"
#include "runtime/abi/targets.h"
#include "runtime/platform/instruction_sets.h"

namespace odec {
namespace {

size_t find_word(std::string_view flag, std::string_view word, const auto& known) {
  const auto found = std::ranges::find(known, word);
  if (found == std::ranges::end(known))
    throw UserError(fmt::format("unknown {} `{}`; choose from {}", flag, word, fmt::join(known, ", ")));
  return found - std::ranges::begin(known);
}

}  // namespace

void CompileOptions::check() const {
  constexpr std::string_view known_targets[] = {"gpu", "cpu"};
  for (const std::string& target : targets) find_word("--target", target, known_targets);
  find_word("--arch", arch, abi::gpu_architectures);
  if (!isa.empty())
    find_word("--isa", isa,
              platform::instruction_sets | std::views::transform(&platform::InstructionSet::name));
  real();
  features();
}

kernel::Type CompileOptions::real() const {
  constexpr std::string_view precisions[] = {"f64", "f32"};
  return find_word("--precision", precision, precisions) == 0 ? kernel::Type::f64 : kernel::Type::f32;
}

std::set<abi::Feature> CompileOptions::features() const {
  std::set<abi::Feature> kept;
  for (size_t i = 0; i < std::size(abi::feature_names); ++i) kept.insert(static_cast<abi::Feature>(i));
  for (const std::string& name : without)
    kept.erase(static_cast<abi::Feature>(find_word("--without", name, abi::feature_names)));
  return kept;
}

integrate::Controller CompileOptions::step_controller() const {
  return static_cast<integrate::Controller>(
      find_word("--controller", controller, integrate::controller_names));
}

}  // namespace odec
