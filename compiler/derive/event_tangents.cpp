#include "compiler/derive/event_tangents.h"

#include <cmath>

#include "compiler/symbolic/derivative.h"

namespace odec::derive {

using symbolic::Op;

void add_event_tangents(Problem& problem, const Problem& primal, Direction& direction) {
  const Expr zero = problem.graph->constant(0);
  ExprMap<Expr> seeds = direction.seeds_in_jump();
  for (size_t i = 0; i < primal.events.size(); ++i) {
    const Event& source = primal.events[i];
    Event& event = problem.events[i];
    const auto capture = [&](const std::string& name, Expr value) {
      return event.captures.emplace_back(problem.graph->symbol(name), value).symbol;
    };
    for (const auto& [symbol, value] : source.captures)
      seeds[symbol] = capture("tangent of " + symbol.name(), differentiate(value, seeds));

    // A firing moves with its trigger, and with its delay. Where it falls on an instant that moves otherwise,
    // as after a delay of 0, the solution has no derivative.
    Expr undefined = zero;
    if (source.delay) {
      const Expr shift = capture("shift of firing", direction.shift + differentiate(source.delay, seeds));
      direction.firings.push_back({capture("is due", zero + 1), shift});
      const Expr agrees =
          apply(Op::less_equal, apply(Op::abs, shift - direction.shift), same_shift * apply(Op::abs, shift));
      undefined = apply(Op::select, agrees, zero, zero + NAN);
    }
    for (const auto& [target, value] : source.assignments)
      event.assignments.push_back({seeds.at(target), differentiate(value, seeds) + undefined});
  }
}

}  // namespace odec::derive
