#include "compiler/derive/derive.h"

#include "compiler/derive/array_rates.h"
#include "compiler/derive/backward.h"
#include "compiler/derive/constraints.h"
#include "compiler/derive/domain_edges.h"
#include "compiler/derive/gradient.h"
#include "compiler/derive/likelihood.h"
#include "compiler/derive/listed_times.h"
#include "compiler/derive/past_values.h"
#include "compiler/derive/primes.h"
#include "compiler/derive/rebounds.h"
#include "compiler/derive/regimen.h"
#include "compiler/derive/run_inputs.h"
#include "compiler/derive/sliding.h"
#include "compiler/derive/stratonovich.h"
#include "compiler/derive/transcribe.h"
#include "compiler/derive/unrecorded.h"
#include "compiler/derive/warmup.h"
#include "compiler/symbolic/net_fluxes.h"
#include "compiler/symbolic/singularities.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

void net_opposing_fluxes(Problem& problem) {
  std::vector<Expr*> rates;
  for (Variable& variable : std::span(problem.variables).first(problem.differential))
    rates.push_back(&variable.equation);
  rewrite_in_place(rates, [&](auto roots) { return net_fluxes(roots, problem.symbols()); });
}

Problem derive_forwards(const model::Model& model, const Choices& choices) {
  // Like a dose, sliding keeps crossings from being read off the dense output.
  Problem problem = transcribe(
      model, !choices.dosed.empty() || choices.slides,
      !choices.sensitivity.empty() || choices.records != Records::none || !choices.covariates.empty());
  if (!can_keep_arrays(problem, model, choices)) write_out_arrays(problem);
  add_likelihood(problem, model, choices);
  std::vector<model::Constraint> constraints = model.constraints;
  const auto apply_to_all = [&](const Rewriter& rewriter) {
    std::vector<Expr*> expressions = problem.all_expressions();
    for (model::Constraint& constraint : constraints) expressions.push_back(&constraint.residual);
    rewrite_in_place(expressions, rewriter);
  };

  resolve_past_values(problem, model, constraints, !choices.sensitivity.empty());
  // While parameters are still symbols: folded, they could turn a limit into 0/0.
  apply_to_all([&](auto roots) { return remove_singularities(roots, choices.epsilon); });
  ExprMap<Expr> definitions = define_run_inputs(problem, model, choices);
  hold_values(problem, model, choices, definitions);
  apply_to_all([&](auto roots) { return expand_definitions(roots, definitions); });
  resolve_initial_values(problem);
  reduce_constraints(problem, std::move(constraints));
  net_opposing_fluxes(problem);
  add_infusions(problem, choices.dosed);
  add_regimen(problem, model, choices, definitions);
  choose_listed_times(problem);
  resolve_primes(problem);
  convert_to_ito(problem, model.noises);
  // Only an adaptive method has errors that could excuse it.
  if (choices.kinks != Kinks::free && problem.noises.empty()) clamp_to_domains(problem);
  add_surfaces(problem, choices.slides);
  lock_switches(problem, choices.kinks, choices.epsilon);
  find_lags(problem, choices.epsilon);
  guard_rebounds(problem, choices.epsilon);
  if (choices.kinks != Kinks::free && problem.noises.empty()) spare_warmup(problem);
  add_derivatives(problem, choices);
  return problem;
}

}  // namespace

Problem derive_problem(const model::Model& model, const Choices& choices) {
  return model.schedule.is_backward ? derive_forwards(in_reversed_time(model), choices)
                                    : derive_forwards(model, choices);
}

}  // namespace odec::derive
