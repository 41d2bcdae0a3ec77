#include "compiler/derive/taylor_series.h"

#include "compiler/symbolic/arrays.h"
#include "compiler/symbolic/series.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Op;

// Each product, quotient and power of series is a convolution. Two bodies that pull each other share theirs
// if b − a is −(a − b), and if m/r^p is m·r^(−p).
std::vector<Expr> with_shared_convolutions(const Problem& problem) {
  const std::vector<Expr> rates = write_out_arrays(problem.equations()), moving = problem.moving_symbols();
  const ExprSet varying = dependents(rates, {moving.begin(), moving.end()});
  ExprSet differences;
  return rewrite(rates, [&](Expr original, Expr e) {
    if (!varying.contains(original) || e.op() != original.op()) return e;
    if (e.op() == Op::subtract) {
      if (const Expr opposite = e[1] - e[0]; differences.contains(opposite)) return -opposite;
      differences.insert(e);
    }
    if (e.op() == Op::power && e[1].is(2) && e[0].op() == Op::negate) return apply(Op::power, e[0][0], e[1]);
    if (e.op() == Op::divide && !varying.contains(original[0]) && e[1].op() == Op::power)
      if (const double exponent = e[1][1].constant().value_or(0); exponent != std::floor(exponent))
        return e[0] * apply(Op::power, e[1][0], -e[1][1]);
    return e;
  });
}

}  // namespace

std::vector<Expr> taylor_coefficients(const Problem& problem, Expr scale, int order) {
  std::vector<Expr> rates = with_shared_convolutions(problem), coefficients;
  symbolic::Series series(rates, problem.moving_symbols());
  for (int k = 1;; ++k) {
    const Expr factor = scale * (1.0 / k);
    for (Expr& rate : rates) coefficients.push_back(rate = rate.is(0) ? rate : factor * rate);
    if (k == order) return coefficients;
    rates.push_back(k == 1 ? scale : problem.graph->constant(0));
    rates = series.extend(rates);
  }
}

}  // namespace odec::derive
