#include "compiler/derive/gradient.h"

#include <fmt/format.h>

#include <set>

#include "compiler/derive/adjoint.h"
#include "compiler/derive/tangents.h"
#include "compiler/support/errors.h"
#include "compiler/support/labels.h"
#include "compiler/support/spelling.h"

namespace odec::derive {
namespace {

// A summary goes before a final value of the same name.
bool is_summary(const Problem& problem, const std::string& name) {
  for (const Summary& summary : problem.summaries)
    if (summary.name == name && !summary.is_hidden) return true;
  if (std::ranges::contains(problem.final, name, &SavedValue::name)) return false;
  std::vector<std::string> known;
  const auto note = [&](const auto& output) {
    if (output.array.name == name)
      throw UserError(
          fmt::format("--gradient takes one value, such as `{}`, but `{}` is an array", output.name, name));
    known.push_back(output.name);
  };
  std::ranges::for_each(problem.summaries, note);
  std::ranges::for_each(problem.final, note);
  const std::string suggestion = did_you_mean(name, known);
  throw UserError(fmt::format("--gradient: there is no summary or final value `{}`{}", name,
                              suggestion.empty() ? "; add it with --summary or --save" : suggestion));
}

// Each is a scalar's now, though the output be an array's element.
template <class Output>
size_t keep_derivatives(std::vector<Output>& outputs, const Problem& problem, const std::string& name) {
  std::set<std::string> wanted;
  for (const Perturbation& by : problem.perturbations)
    wanted.insert(derivative_label(name, by.of.name, by.of.is_state));
  const auto is_unwanted = [&](const Output& output) {
    return !output.derivative.by.empty() && !wanted.contains(output.name);
  };
  // The derivative of a combination needs those of its operands.
  if constexpr (std::same_as<Output, Summary>)
    for (Summary& operand : outputs)
      if (is_unwanted(operand) && !operand.symbols.empty()) operand.is_hidden = true, operand.derivative = {};
  std::erase_if(outputs, is_unwanted);
  size_t kept = 0;
  for (Output& output : outputs) {
    if (output.derivative.by.empty()) continue;
    output.derivative.output = name;
    output.array = {output.name};
    ++kept;
  }
  return kept;
}

// Each name costs forward mode about one solve, and reverse mode takes from four to twelve in all.
constexpr size_t least_names_in_reverse = 8;

std::string_view obstacle_in(const Problem& problem, const Choices& choices, bool of_summary) {
  if (choices.is_continuable) return "a continuation of sensitivities";
  return obstacle_to_reverse_mode(problem, choices.gradient, of_summary);
}

bool takes_reverse_mode(const Problem& problem, const Choices& choices, bool of_summary) {
  const std::string_view obstacle = obstacle_in(problem, choices, of_summary);
  if (choices.gradient_mode == GradientMode::automatic)
    return obstacle.empty() && problem.perturbations.size() >= least_names_in_reverse;
  if (choices.gradient_mode == GradientMode::reverse && !obstacle.empty())
    throw UserError(fmt::format("reverse mode cannot do {}; leave out --gradient-mode", obstacle));
  return choices.gradient_mode == GradientMode::reverse;
}

}  // namespace

void add_derivatives(Problem& problem, const Choices& choices) {
  const std::string& name = choices.gradient;
  if (name.empty() && choices.gradient_mode == GradientMode::reverse) {
    if (!choices.is_warmup) throw UserError("reverse mode needs the output to differentiate: add --gradient");
    return add_adjoint(problem, name, false);
  }
  if (name.empty()) return add_tangents(problem, choices.is_continuable);
  if (problem.perturbations.empty())
    throw UserError("--gradient needs the names to differentiate by: add --sensitivity");
  const bool of_summary = is_summary(problem, name);
  if (takes_reverse_mode(problem, choices, of_summary)) {
    check_differentiable(problem);
    return add_adjoint(problem, name, of_summary);
  }
  add_tangents(problem, choices.is_continuable);
  keep_derivatives(problem.series, problem, "");
  if (keep_derivatives(problem.final, problem, of_summary ? "" : name) +
          keep_derivatives(problem.summaries, problem, of_summary ? name : "") ==
      0)
    throw UserError(fmt::format("--gradient: the summary `{}` is of a kind that has no derivative", name));
}

bool may_need_forward_mode(const Problem& problem) {
  // Beyond this, forward mode would take minutes to compile.
  constexpr size_t most_tangents = 20000;
  if (!problem.adjoint) return false;
  if (problem.may_slide()) return true;
  // Switches in time that coincide are judged as forward mode would, and their events set off no others.
  return (problem.holds_time || !std::ranges::all_of(problem.state_switches, &Switch::is_kink)) &&
         problem.variables.size() * problem.perturbations.size() <= most_tangents;
}

std::vector<SavedValue> gradient_columns(const Problem& problem, bool of_summaries) {
  std::vector<SavedValue> columns;
  if (!problem.adjoint || problem.adjoint->is_summary != of_summaries) return columns;
  const std::string& name = problem.adjoint->objective;
  for (const Perturbation& by : problem.perturbations) {
    const std::string label = derivative_label(name, by.of.name, by.of.is_state);
    columns.push_back({{.name = label, .array = {label}}, {name, by.of.name}});
  }
  return columns;
}

}  // namespace odec::derive
