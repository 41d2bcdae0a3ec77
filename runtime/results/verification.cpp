#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "odec/result.h"

namespace odec {
namespace {

constexpr int fewest_useful_digits = 2;
constexpr std::size_t outputs_listed = 20, outputs_named = 5;

std::string label(const VerifiedOutput& output) {
  return output.table == "summaries" ? output.name : fmt::format("{} {}", output.table, output.name);
}

std::vector<VerifiedOutput> worst_first(std::vector<VerifiedOutput> outputs) {
  std::ranges::stable_sort(outputs, std::greater(), &VerifiedOutput::relative);
  return outputs;
}

}  // namespace

int VerifiedOutput::digits() const {
  constexpr double digits_of_a_double = 16;
  return static_cast<int>(std::clamp(std::floor(-std::log10(relative)), 0.0, digits_of_a_double));
}

std::string describe_verification(const Verification& verification) {
  std::string text = fmt::format("verified {} run{} against {} at a tolerance of {:.0e}\n", verification.runs,
                                 verification.runs == 1 ? "" : "s", verification.method, verification.rtol);
  std::vector<VerifiedOutput> outputs = verification.outputs;
  if (outputs.empty()) return text;
  if (outputs.size() > outputs_listed) (outputs = worst_first(outputs)).resize(outputs_listed);
  std::size_t width = 0;
  for (const VerifiedOutput& output : outputs) width = std::max(width, label(output).size());
  text += fmt::format("  {:{}}  digits  relative  absolute  in run\n", "", width);
  for (const VerifiedOutput& output : outputs)
    text += fmt::format("  {:{}}  {:6}  {:8.1e}  {:8.1e}  {:6}\n", label(output), width, output.digits(),
                        output.relative, output.absolute, output.run);
  if (const std::size_t more = verification.outputs.size() - outputs.size(); more > 0)
    text += fmt::format("  and {} more, none of them worse\n", more);
  return text;
}

std::string describe_doubts(const Verification& verification) {
  std::vector<VerifiedOutput> poor = worst_first(verification.outputs);
  std::erase_if(poor, [](const VerifiedOutput& output) { return output.digits() >= fewest_useful_digits; });
  std::string text;
  for (std::size_t i = 0; i < std::min(poor.size(), outputs_named); ++i)
    text += (i > 0 ? ", " : "") + label(poor[i]);
  if (poor.size() > outputs_named) text += fmt::format(" and {} more", poor.size() - outputs_named);
  if (!poor.empty())
    text += fmt::format(
        " {} fewer than {} digits. For a value near 0, go by its absolute error. Otherwise a tighter "
        "tolerance "
        "or a shorter step may help, though a long chaotic run has reliable statistics at best",
        poor.size() == 1 ? "has" : "have", fewest_useful_digits);
  if (verification.unverified_runs > 0)
    text += fmt::format("{}{} of the sampled runs finished, but failed with {}, so they may be wrong",
                        text.empty() ? "" : ". ", verification.unverified_runs, verification.method);
  return text;
}

}  // namespace odec
