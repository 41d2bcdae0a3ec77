#include "compiler/integrate/pulse_guard.h"

#include <algorithm>
#include <cmath>

#include "compiler/symbolic/powers.h"
#include "compiler/symbolic/traverse.h"

namespace odec::integrate {
namespace {

// Lower than exp of the first, a pulse is lost in rounding. Within a step it may change by exp of the second.
constexpr double negligible = -36, most_change = 9;

// Whether the operation can turn round while its operand goes on.
bool folds(Expr e) {
  return e.op() == Op::abs || e.op() == Op::hypot || (e.op() == Op::multiply && e[0] == e[1]) ||
         (e.op() == Op::power && e[1].constant() && std::fmod(*e[1].constant(), 2) == 0);
}

}  // namespace

std::vector<Expr> PulseGuard::exponents_in(const derive::Problem& problem) {
  const std::vector<Expr> symbols = problem.symbols(), equations = problem.equations();
  const ExprSet varying = dependents(equations, {symbols.begin(), symbols.end()});
  ExprSet folded;
  std::vector<Expr> exponents;
  for (const Expr e : post_order(equations)) {
    if (!varying.contains(e)) continue;
    if (e.op() == Op::cosh || (e.op() == Op::exp && folded.contains(e[0])))
      exponents.push_back(-apply(Op::abs, e[0]));
    else if (folds(e) || std::ranges::any_of(e.operands(), [&](Expr x) { return folded.contains(x); }))
      folded.insert(e);
  }
  return exponents;
}

Bool PulseGuard::may_hide_pulse(const Arc& arc) const {
  const Vec bounds = exponents_.over(exponents_.focus(arc));
  const size_t count = bounds.size() / 2;
  const Vec lows = bounds.slice(0, count), highs = bounds.slice(count, count);
  return !all_of(lows, [&](Int i) {
    return !(highs[i] > negligible && highs[i] - lows[i] > most_change && is_finite(lows[i]));
  });
}

}  // namespace odec::integrate
