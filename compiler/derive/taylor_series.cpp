#include "compiler/derive/taylor_series.h"

#include <algorithm>

#include "compiler/symbolic/powers.h"
#include "compiler/symbolic/series.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {

using symbolic::Op;

std::vector<Expr> taylor_coefficients(const Problem& problem, Expr scale, int order) {
  std::vector<Expr> moving = problem.symbols(), rates = problem.equations(), coefficients;
  moving.push_back(problem.time);
  symbolic::Series series(rates, moving);
  for (int k = 1;; ++k) {
    const Expr factor = scale * (1.0 / k);
    for (Expr& rate : rates) coefficients.push_back(rate = rate.is(0) ? rate : factor * rate);
    if (k == order) return coefficients;
    rates.push_back(k == 1 ? scale : problem.graph->constant(0));
    rates = series.extend(rates);
  }
}

bool is_polynomial(std::span<const Expr> expressions, std::span<const Expr> variables, int degree) {
  ExprMap<int> degrees;
  for (const Expr variable : variables) degrees[variable] = 1;
  for (const Expr node : post_order(expand_whole_powers(expressions))) {
    int highest = degrees[node], sum = 0;
    for (const Expr operand : node.operands()) {
      highest = std::max(highest, degrees[operand]);
      sum += degrees[operand];
    }
    const Op op = node.op();
    const bool keeps_degree = op == Op::symbol || op == Op::negate || op == Op::add || op == Op::subtract ||
                              op == Op::select || (op == Op::divide && degrees[node[1]] == 0);
    degrees[node] = op == Op::multiply ? sum : highest;
    if (degrees[node] > degree || (highest > 0 && op != Op::multiply && !keeps_degree)) return false;
  }
  return true;
}

}  // namespace odec::derive
