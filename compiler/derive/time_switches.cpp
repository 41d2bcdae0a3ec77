#include "compiler/derive/time_switches.h"

#include <cfloat>
#include <cmath>

#include "compiler/symbolic/bounds.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {

using symbolic::Op;

TimeSwitchValues solve_time_switches(const Problem& problem) {
  constexpr double briefest = 1e-30;  // so that there is a moment after t = 0, which an f32 can hold
  const Expr t = problem.time, zero = problem.graph->constant(0), never = problem.graph->constant(INFINITY);
  const Expr resolution =
      2 * time_rounding * (apply(Op::abs, t) + apply(Op::abs, problem.schedule.start)) + briefest;
  const auto if_less = [](Expr a, Expr b, Expr then, Expr otherwise) {
    return apply(Op::select, apply(Op::less, a, b), then, otherwise);
  };

  ExprMap<Expr> definitions;
  std::vector<Expr> results;
  Expr wait = never;
  for (const auto& [mode, argument, is_floor, _] : problem.time_switches) {
    const Expr slope = differentiate(argument, t), speed = apply(Op::abs, slope);
    // Within `zone` of its threshold the argument counts as on it. Where only passing it changes the mode,
    // the change is due just beyond the zone. An infinite argument has none.
    const Expr zone = apply(Op::min, speed * resolution + 8 * DBL_EPSILON * size_of_terms(argument),
                            problem.graph->constant(1e300));
    Expr rise, fall;
    if (is_floor) {
      definitions[mode] = apply(Op::floor, argument + zone);
      const Expr excess = argument - mode;
      rise = 1 - excess;
      fall = if_less(zone, excess, excess, excess + 2 * zone);
    } else {
      definitions[mode] = apply(Op::less, zone, argument);
      rise = apply(Op::select, mode, never, if_less(argument, -zone, -argument, 2 * zone - argument));
      fall = apply(Op::select, mode, argument, never);
    }
    // A slope of 0 gives infinity, or a NaN that min passes over.
    wait = apply(Op::min, wait, if_less(zero, slope, rise, fall) / speed);
    results.push_back(mode);
  }
  results.push_back(t + wait);
  results = expand_definitions(results, definitions);
  return {{results.begin(), results.end() - 1}, results.back()};
}

}  // namespace odec::derive
