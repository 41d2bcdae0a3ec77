#include "compiler/derive/rebounds.h"

#include "compiler/symbolic/bounds.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Op;

// In roundings of their terms: the error of a switch's argument, and a speed that is no rebound.
constexpr double depth_roundings = 8, speed_roundings = 256;
// A pile-up of events is seen when their pauses are this share of the time.
constexpr double shortest_flight = 0x1p-30;

// The rebound is predicted by a parabola, which holds only if the switch's gradient is about constant until
// it turns. At a multiple root, as of h^3, the gradient's square changes by twice itself in that time.
Expr has_steady_gradient(const Problem& problem, const ExprMap<Expr>& rates, Expr argument, Expr speed,
                         Expr pull) {
  const Expr by_time = differentiate(argument, problem.time);
  Expr square = by_time * by_time;
  for (const symbolic::MatrixEntry& slope : jacobian(std::span(&argument, 1), problem.symbols()))
    square = square + slope.value * slope.value;
  return apply(Op::less, apply(Op::abs, differentiate(square, rates) * speed), square * pull);
}

// The depth is how far the solution is past the switch. Null unless the event can turn it round.
Expr is_rebound_lost(const Problem& problem, const ExprMap<Expr>& rates, const Event& event,
                     const Switch& crossed, double epsilon) {
  const Expr zero = problem.graph->constant(0), side = 2 * crossed.mode - 1;
  const Expr depth = side * crossed.argument, speed = differentiate(depth, rates);
  ExprSet assigned;
  for (const Assignment& assignment : event.assignments) assigned.insert(assignment.symbol);
  if (!dependents(std::span(&speed, 1), assigned).contains(speed)) return {};

  const Expr pull = differentiate(speed, rates),
             rounding = depth_roundings * epsilon * size_of_terms(crossed.argument);
  const Expr moment = shortest_flight * problem.time;
  const Expr is_on_switch = apply(Op::less_equal, apply(Op::abs, depth), rounding + pull * moment * moment);
  const Expr falls_short = apply(Op::less, speed * speed, 2 * pull * (depth + rounding));
  const Expr heads_out =
      apply(Op::logical_and, apply(Op::less, speed, -speed_roundings * epsilon * size_of_terms(speed)),
            apply(Op::less, zero, pull));
  const Expr is_predictable = apply(Op::logical_and, is_on_switch,
                                    has_steady_gradient(problem, rates, crossed.argument, speed, pull));
  return apply(Op::logical_and, is_predictable, apply(Op::logical_and, heads_out, falls_short));
}

}  // namespace

void guard_rebounds(Problem& problem, double epsilon) {
  if (!problem.noises.empty() || problem.events.empty()) return;
  const ExprMap<Expr> rates = problem.rates();
  ExprMap<const Switch*> by_mode;
  for (const Switch& each : problem.state_switches)
    if (!each.is_floor) by_mode[each.mode] = &each;

  for (Event& event : problem.events) {
    for (const Expr node : post_order(std::span(&event.level, 1))) {
      if (!by_mode.contains(node) || event.stops || event.rests || event.is_equality) continue;
      if (const Expr is_lost = is_rebound_lost(problem, rates, event, *by_mode.at(node), epsilon))
        event.loses_rebound =
            event.loses_rebound ? apply(Op::logical_or, event.loses_rebound, is_lost) : is_lost;
    }
  }
}

}  // namespace odec::derive
