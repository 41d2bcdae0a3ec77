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

bool is_wave(Expr e) { return e.op() == Op::sin || e.op() == Op::cos; }

Expr exponent_of_power(Expr power) {
  const Expr exponent = apply(Op::abs, power[1] * apply(Op::log, apply(Op::abs, power[0])));
  return apply(Op::min, exponent, power.graph().constant(2 * negligible_exponent));
}

// For max(reach - distance, 0), the distance as a share of the reach. Otherwise null.
Expr share_of_bump(Expr e, const ExprSet& varying, const ExprSet& folded) {
  if (e.op() != Op::max || !e[0].is(0) || e[1].op() != Op::subtract) return {};
  const Expr reach = e[1][0], distance = e[1][1];
  return !varying.contains(reach) && folded.contains(distance) ? distance / reach : Expr{};
}

// Those that start very many widths away. The gates of a cell do not, and it takes two edges to make a pulse.
std::vector<Expr> steep_edges(const std::vector<Expr>& arguments, const Problem& problem) {
  constexpr double many_widths = 100;
  const std::vector<double> at_start = values_by_default(problem, arguments);
  std::vector<Expr> steep;
  for (size_t i = 0; i < arguments.size(); ++i)
    if (std::abs(at_start[i]) > many_widths) steep.push_back(arguments[i]);
  return arguments.size() < 2 ? std::vector<Expr>{} : steep;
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

std::vector<Expr> pulse_exponents(const Problem& problem) {
  const ExprSet varying = varying_nodes(problem);
  ExprSet folded, waves;
  std::vector<Expr> exponents, edges;
  for (const Expr e : varying) {
    const auto follows = [&](const ExprSet& set) {
      return std::ranges::any_of(e.operands(), [&](Expr x) { return set.contains(x); });
    };
    if (e.op() == Op::cosh || (e.op() == Op::exp && follows(folded))) {
      exponents.push_back(apply(Op::abs, e[0]));
      continue;
    }
    if (e.op() == Op::exp || e.op() == Op::tanh || e.op() == Op::erf) edges.push_back(e[0]);
    if (e.op() == Op::power && waves.contains(e[0]) && !varying.contains(e[1]) &&
        e[1].constant().value_or(INFINITY) >= 12)
      exponents.push_back(exponent_of_power(e));
    if (const Expr share = share_of_bump(e, varying, folded))
      exponents.push_back(negligible_exponent * share);
    if (is_wave(e) || follows(waves)) waves.insert(e);
    if (is_wave(e) || folds(e) || follows(folded)) folded.insert(e);
  }
  for (const Expr edge : steep_edges(edges, problem)) exponents.push_back(apply(Op::abs, edge));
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
    const bool is_rational = vanishes.contains(e[1]) && (vanishes.contains(e[0]) || !varying.contains(e[0]));
    if (is_rational && !vanishes.at(e[1])) denominators.insert(e[1]);
  }
  return denominators.values();
}

}  // namespace odec::derive
