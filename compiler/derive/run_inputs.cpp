#include "compiler/derive/run_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "compiler/support/diagnostics.h"
#include "compiler/support/spelling.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Op;

Expr unless_missing(Expr given, Expr fallback) {
  return apply(Op::blend, apply(Op::equal, given, given), given, fallback);
}

Expr tabulated(Problem& problem, const model::Input& input) {
  ForcingSymbols& forcing = problem.forcing;
  if (!forcing.knot) forcing.knot = problem.graph->symbol("knot");
  std::array<Expr, 4> c;
  for (size_t power = 0; power < c.size(); ++power)
    c[power] =
        forcing.coefficients.emplace_back(problem.graph->symbol(fmt::format("{}.{}", input.name, power)));
  const Expr since = problem.time - forcing.knot;
  return apply(Op::blend, apply(Op::equal, c[0], c[0]), c[0] + since * (c[1] + since * (c[2] + since * c[3])),
               input.fallback);
}

}  // namespace

std::vector<size_t> find_names(const std::vector<std::string>& wanted, const std::vector<std::string>& known,
                               std::string_view flag, std::string_view kind) {
  std::map<std::string_view, std::vector<size_t>> places;
  for (size_t i = 0; i < known.size(); ++i) {
    const std::string_view name = known[i];
    places[name].push_back(i);
    if (name.ends_with(']')) places[name.substr(0, name.rfind('['))].push_back(i);
  }
  std::vector<size_t> found;
  std::vector<bool> is_found(known.size());
  for (std::string name : wanted) {
    if (name.ends_with("(0)") && !places.contains(name)) name.resize(name.size() - 3);
    if (!places.contains(name))
      throw UserError(
          fmt::format("{}: the model has no {} `{}`{}", flag, kind, name, did_you_mean(name, known)));
    for (const size_t place : places.at(name)) {
      if (!is_found[place]) found.push_back(place);
      is_found[place] = true;
    }
  }
  return found;
}

ExprMap<Expr> define_run_inputs(Problem& problem, const model::Model& model, const Choices& choices) {
  ExprMap<Expr> definitions;
  std::vector<std::string> names;
  std::vector<Expr*> values;
  for (const model::Parameter& parameter : model.parameters) {
    names.push_back(parameter.name);
    values.push_back(&(definitions[parameter.symbol] = parameter.value));
  }
  for (Variable& variable : problem.variables) {
    names.push_back(variable.name);
    values.push_back(&variable.initial);
  }

  std::vector<bool> varies(names.size(), !choices.vary);
  if (choices.vary)
    for (const size_t i : find_names(*choices.vary, names, "--vary", "parameter or state")) varies[i] = true;
  std::vector<Expr> run_inputs;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!varies[i]) {
      problem.folded.push_back(names[i]);
      continue;
    }
    problem.settable.push_back({names[i], i >= model.parameters.size(), values[i]->constant()});
    *values[i] =
        unless_missing(run_inputs.emplace_back(problem.graph->symbol("given " + names[i])), *values[i]);
  }
  problem.run_inputs.insert(problem.run_inputs.begin(), run_inputs.begin(), run_inputs.end());
  for (const size_t i : find_names(choices.sensitivity, names, "--sensitivity", "parameter or state")) {
    const std::string name = i < model.parameters.size() ? names[i] : names[i] + "(0)";
    *values[i] =
        *values[i] +
        problem.perturbations.emplace_back(Perturbation{name, problem.graph->symbol("change of " + name)})
            .symbol;
  }

  for (const model::Input& input : model.inputs)
    definitions[input.symbol] = choices.has_input_table ? tabulated(problem, input) : input.fallback;
  return definitions;
}

void resolve_initial_values(Problem& problem) {
  ExprMap<Expr> at_start{{problem.time, problem.schedule.start}};
  std::vector<Expr*> initial_values;
  for (Variable& variable : problem.variables) {
    at_start[variable.symbol] = variable.initial;
    initial_values.push_back(&variable.initial);
  }
  rewrite_in_place(initial_values, [&](auto roots) { return expand_definitions(roots, at_start); });
}

void add_infusions(Problem& problem, const std::vector<std::string>& dosed) {
  std::vector<std::string> names;
  for (const Variable& variable : problem.variables) names.push_back(variable.name);
  for (const size_t i : find_names(dosed, names, "--doses", "state")) {
    Variable& variable = problem.variables[i];
    if (i >= problem.differential)
      fail(variable.span, "`" + variable.name + "` cannot be dosed: a constraint determines it");
    problem.forcing.dosed.push_back(variable.symbol);
    variable.equation =
        variable.equation + problem.forcing.infusions.emplace_back(problem.graph->symbol("infusion"));
  }
}

}  // namespace odec::derive
