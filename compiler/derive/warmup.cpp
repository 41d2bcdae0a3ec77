#include "compiler/derive/warmup.h"

#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Op;

// These are computed once for a run, and so have the values that it starts with.
void evaluate_at_start(Problem& problem, const ExprMap<Expr>& definitions) {
  std::vector<Expr*> constants;
  for (Expr& requirement : problem.requirements) constants.push_back(&requirement);
  for (Event& event : problem.events)
    if (event.level_before_start) constants.push_back(&event.level_before_start);
  rewrite_in_place(constants, [&](auto roots) {
    return substitute(expand_definitions(roots, definitions), {{problem.time, problem.schedule.start}});
  });
}

void hold_warmup_values(Problem& problem, const model::Model& model, bool is_warmup,
                        ExprMap<Expr>& definitions) {
  // The values and the schedule go by the parameters' ordinary values.
  std::vector<model::WarmupValue> held = model.warmup_values;
  std::vector<Expr> ordinary(held.size());
  model::Schedule& schedule = problem.schedule;
  std::vector<Expr*> expressions{&schedule.start,      &schedule.warmup,        &schedule.duration,
                                 &schedule.save_every, &schedule.summary_every, &schedule.sample_every};
  std::erase_if(expressions, [](const Expr* e) { return !*e; });
  for (size_t i = 0; i < held.size(); ++i)
    expressions.insert(expressions.end(), {&held[i].value, &(ordinary[i] = held[i].symbol)});
  rewrite_in_place(expressions, [&](auto roots) { return expand_definitions(roots, definitions); });

  const Expr zero = problem.graph->constant(0), always = problem.graph->constant(1);
  const Expr is_warming =
      is_warmup ? always : apply(Op::less, problem.time, schedule.start + schedule.warmup);
  const Expr has_warmup = is_warmup ? always : apply(Op::less, zero, schedule.warmup);
  for (size_t i = 0; i < held.size(); ++i) {
    const auto& [symbol, value] = held[i];
    if (definitions.contains(symbol)) {
      definitions[symbol] = apply(Op::select, is_warming, value, ordinary[i]);
      continue;
    }
    Variable& state = problem.variables[problem.index_of(symbol)];
    state.initial = apply(Op::select, has_warmup, value, state.initial);
    state.equation = apply(Op::select, is_warming, zero, state.equation);
  }
  if (!is_warmup) evaluate_at_start(problem, definitions);
}

}  // namespace

void hold_values(Problem& problem, const model::Model& model, const Choices& choices,
                 ExprMap<Expr>& definitions) {
  if (!model.warmup_values.empty()) hold_warmup_values(problem, model, choices.is_warmup, definitions);
  problem.holds_time = choices.holds_time;
  if (choices.holds_time) definitions[problem.time] = problem.schedule.start;
}

}  // namespace odec::derive
