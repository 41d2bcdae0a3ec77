#include "compiler/derive/run_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "compiler/support/diagnostics.h"
#include "compiler/support/labels.h"
#include "compiler/support/spelling.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Op;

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

std::vector<ModelValue> initial_values_of(const Problem& problem) {
  std::vector<ModelValue> values;
  values.reserve(problem.variables.size());
  for (const Variable& variable : problem.variables)
    values.push_back({variable.name,
                      variable.declared < 0 ? model::ParentArray() : problem.final[variable.declared].array,
                      true, variable.initial.constant()});
  return values;
}

// The places in `known` of the wanted names and of the elements of the wanted arrays, in the order asked for.
std::vector<size_t> find_names(const std::vector<std::string>& wanted, const std::vector<ModelValue>& known,
                               std::string_view flag, std::string_view kind) {
  if (wanted.empty()) return {};
  std::map<std::string_view, std::vector<size_t>> places;
  std::vector<std::string> names;
  for (const ModelValue& value : known) {
    places[value.name].push_back(names.size());
    if (!value.array.name.empty()) places[value.array.name].push_back(names.size());
    names.push_back(value.name);
  }
  std::vector<size_t> found;
  std::vector<bool> is_found(known.size());
  for (std::string name : wanted) {
    if (name.ends_with("(0)") && !places.contains(name)) name.resize(name.size() - 3);
    if (!places.contains(name))
      throw UserError(
          fmt::format("{}: the model has no {} `{}`{}", flag, kind, name, did_you_mean(name, names)));
    for (const size_t place : places.at(name)) {
      if (!is_found[place]) found.push_back(place);
      is_found[place] = true;
    }
  }
  return found;
}

}  // namespace

Expr make_settable(Problem& problem, const ModelValue& value, Expr by_default) {
  const Expr given = problem.graph->symbol("given " + value.name);
  problem.run_inputs.insert(problem.run_inputs.begin() + std::ssize(problem.settable), given);
  problem.settable.push_back(value);
  return apply(Op::blend, apply(Op::equal, given, given), given, by_default);
}

ExprMap<Expr> define_run_inputs(Problem& problem, const model::Model& model, const Choices& choices) {
  ExprMap<Expr> definitions;
  std::vector<ModelValue> known;
  std::vector<Expr*> values;  // the formula of each
  for (const model::Parameter& parameter : model.parameters) {
    known.push_back({parameter.name, parameter.array, false, parameter.value.constant()});
    values.push_back(&(definitions[parameter.symbol] = parameter.value));
  }
  std::ranges::move(initial_values_of(problem), std::back_inserter(known));
  for (Variable& variable : problem.variables) values.push_back(&variable.initial);

  std::vector<bool> varies(known.size(), !choices.vary);
  if (choices.vary)
    for (const size_t i : find_names(*choices.vary, known, "--vary", "parameter or state")) varies[i] = true;
  for (size_t i = 0; i < known.size(); ++i) {
    if (varies[i])
      *values[i] = make_settable(problem, known[i], *values[i]);
    else
      problem.folded.push_back(known[i]);
  }
  for (const size_t i : find_names(choices.sensitivity, known, "--sensitivity", "parameter or state")) {
    const Expr change = problem.graph->symbol("change of " + known[i].name);
    problem.perturbations.push_back({known[i], change, *values[i]});
    *values[i] = *values[i] + change;
  }
  for (size_t k = 0; k < choices.scaled.size(); ++k) {
    const Expr factor = make_settable(problem, {.name = factor_label(choices.scaled, k), .default_value = 1},
                                      problem.graph->constant(1));
    for (const size_t i : find_names({choices.scaled[k]}, known, "--scale", "parameter or state"))
      *values[i] = *values[i] * factor;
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
  for (const size_t i : find_names(dosed, initial_values_of(problem), "--doses", "state")) {
    Variable& variable = problem.variables[i];
    if (i >= problem.differential)
      fail(variable.span, "`" + variable.name + "` cannot be dosed: a constraint determines it");
    problem.forcing.dosed.push_back(variable.symbol);
    variable.equation =
        variable.equation + problem.forcing.infusions.emplace_back(problem.graph->symbol("infusion"));
  }
}

}  // namespace odec::derive
