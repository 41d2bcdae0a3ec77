#include "compiler/derive/sharp_terms.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "compiler/symbolic/powers.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Op;

ExprSet varying_nodes(const Problem& problem) {
  const std::vector<Expr> symbols = problem.symbols();
  return dependents(problem.equations(), {symbols.begin(), symbols.end()});
}

// Whether the operation can turn round while its operand goes on.
bool folds(Expr e) {
  return e.op() == Op::abs || e.op() == Op::hypot || (e.op() == Op::multiply && e[0] == e[1]) ||
         (e.op() == Op::power && e[1].constant() && std::fmod(*e[1].constant(), 2) == 0);
}

bool is_sum(Expr e) { return e.op() == Op::add || e.op() == Op::subtract; }
bool is_sum_or_product(Expr e) { return is_sum(e) || e.op() == Op::negate || e.op() == Op::multiply; }

// The varying nodes that are polynomials, each with whether it is 0 where the variables are.
ExprMap<bool> polynomials_among(const ExprSet& varying) {
  ExprMap<bool> vanishes;
  const auto is_polynomial = [&](Expr e) { return !varying.contains(e) || vanishes.contains(e); };
  const auto is_zero = [&](Expr e) { return varying.contains(e) && vanishes.at(e); };
  for (const Expr e : varying) {
    const bool keeps_polynomials = e.op() == Op::symbol || is_sum_or_product(e) ||
                                   (e.op() == Op::divide && !varying.contains(e[1])) ||
                                   (e.op() == Op::power && small_integer(e[1]) > 0);
    if (keeps_polynomials && std::ranges::all_of(e.operands(), is_polynomial))
      vanishes[e] = e.op() == Op::symbol || (is_sum(e) ? std::ranges::all_of(e.operands(), is_zero)
                                                       : std::ranges::any_of(e.operands(), is_zero));
  }
  return vanishes;
}

}  // namespace

std::vector<Expr> bell_exponents(const Problem& problem) {
  ExprSet folded;
  std::vector<Expr> exponents;
  for (const Expr e : varying_nodes(problem)) {
    if (e.op() == Op::cosh || (e.op() == Op::exp && folded.contains(e[0])))
      exponents.push_back(apply(Op::abs, e[0]));
    else if (folds(e) || std::ranges::any_of(e.operands(), [&](Expr x) { return folded.contains(x); }))
      folded.insert(e);
  }
  return exponents;
}

std::vector<Expr> saturating_denominators(const Problem& problem) {
  const ExprSet varying = varying_nodes(problem);
  const ExprMap<bool> vanishes = polynomials_among(varying);
  const std::vector<Expr> equations = problem.equations();
  ExprSet factors(equations.begin(), equations.end()), denominators;
  for (const Expr e : std::views::reverse(varying.values())) {
    if (!factors.contains(e)) continue;
    if (is_sum_or_product(e)) factors.insert(e.operands().begin(), e.operands().end());
    if (e.op() != Op::divide) continue;
    factors.insert(e[0]);
    if (vanishes.contains(e[1]) && !vanishes.at(e[1])) denominators.insert(e[1]);
  }
  return denominators.values();
}

}  // namespace odec::derive
