#include "compiler/derive/derive.h"

#include "compiler/derive/constraints.h"
#include "compiler/derive/given.h"
#include "compiler/derive/switches.h"
#include "compiler/derive/tangents.h"
#include "compiler/derive/transcribe.h"
#include "compiler/support/diagnostics.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/singularities.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Op;

// Replaces the primes that remain, which are in outputs and events, by derivatives along the solution.
void resolve_primes(Problem& problem) {
  const ExprMap<Expr> rates = problem.rates();
  const auto resolve = [&](Expr, Expr e) {
    if (e.op() != Op::rate) return e;
    for (const Variable& algebraic : std::span(problem.variables).subspan(problem.differential))
      if (dependents(e.operands(), {algebraic.symbol}).contains(e[0]))
        fail(algebraic.span,
             "the rate of `" + algebraic.name + "` is asked for, but a constraint determines it",
             "rates are known only for what has an equation in its own rate");
    return differentiate(e[0], rates);
  };
  rewrite_in_place(problem.all_expressions(), [&](auto roots) { return rewrite(roots, resolve); });
}

}  // namespace

Problem derive_problem(const model::Model& model, const Choices& choices) {
  Problem problem = transcribe(model);
  std::vector<model::Constraint> constraints = model.constraints;
  const auto apply_to_all = [&](const Rewriter& rewriter) {
    std::vector<Expr*> expressions = problem.all_expressions();
    for (model::Constraint& constraint : constraints) expressions.push_back(&constraint.residual);
    rewrite_in_place(expressions, rewriter);
  };

  // While parameters are still symbols: folded, they could turn a limit into 0/0.
  apply_to_all([&](auto roots) { return remove_singularities(roots, choices.epsilon); });
  const ExprMap<Expr> definitions = define_given(problem, model, choices);
  apply_to_all([&](auto roots) { return expand_definitions(roots, definitions); });
  resolve_initial_values(problem);
  reduce_constraints(problem, std::move(constraints));
  add_infusions(problem, choices.dosed);
  resolve_primes(problem);
  lock_switches(problem, choices.locks_kinks);
  add_tangents(problem);
  return problem;
}

}  // namespace odec::derive
