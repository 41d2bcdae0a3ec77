#include "compiler/derive/scales.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Op;

// What is known of a node while all symbols are positive.
struct Shape {
  int sign = 0;               // 0 if it may have either
  std::vector<Expr> factors;  // variables with which it vanishes
  bool is_linear = false;     // a fixed multiple of variables
  bool divides = false;       // by something that varies
};

Shape negated(Shape shape) {
  shape.sign = -shape.sign;
  return shape;
}

Shape sum(Shape a, const Shape& b) {
  std::erase_if(a.factors, [&](Expr factor) { return std::ranges::count(b.factors, factor) == 0; });
  return {a.sign == b.sign ? a.sign : 0, std::move(a.factors), a.is_linear && b.is_linear,
          a.divides || b.divides};
}

Shape product(Shape a, const Shape& b, bool is_linear) {
  constexpr size_t most_factors = 8;
  a.factors.insert(a.factors.end(), b.factors.begin(), b.factors.end());
  a.factors.resize(std::min(a.factors.size(), most_factors));
  return {a.sign * b.sign, std::move(a.factors), is_linear, a.divides || b.divides};
}

Shape shape_of(Expr e, const ExprMap<Shape>& shapes, const ExprSet& varying) {
  if (!varying.contains(e)) return {e.constant().value_or(1) < 0 || e.op() == Op::negate ? -1 : 1};
  const auto of = [&](int i) -> const Shape& { return shapes.at(e[i]); };
  const auto is_scaled = [&](int i) { return of(i).is_linear && !varying.contains(e[1 - i]); };
  switch (e.op()) {
    case Op::negate: return negated(of(0));
    case Op::add: return sum(of(0), of(1));
    case Op::subtract: return sum(of(0), negated(of(1)));
    case Op::multiply: return product(of(0), of(1), is_scaled(0) || is_scaled(1));
    case Op::divide:
      return product(of(0), {.sign = of(1).sign, .divides = varying.contains(e[1])}, is_scaled(0));
    case Op::power:
      return {of(0).sign > 0 ? 1 : 0, e[1].constant() >= 1 ? of(0).factors : std::vector<Expr>{}};
    case Op::exp:
    case Op::sqrt: return {1};
    case Op::sin:
    case Op::tanh: return {0, of(0).factors};
    case Op::select:
    case Op::blend: return product(e[1].is(0) ? of(2) : e[2].is(0) ? of(1) : sum(of(1), of(2)), {1}, false);
    default: return {e.is_condition() ? 1 : 0};
  }
}

}  // namespace

std::vector<Vanishing> classify_vanishing(const Problem& problem) {
  ExprMap<Shape> shapes{{problem.time, {1}}};
  for (const Expr symbol : problem.symbols()) shapes[symbol] = {1, {symbol}, true};
  for (const Expr symbol : problem.forcing.coefficients) shapes[symbol] = {};
  for (const auto* switches : {&problem.time_switches, &problem.state_switches})
    for (const Switch& each : *switches) shapes[each.mode] = {1};
  ExprSet sources;
  for (const auto& [symbol, _] : shapes) sources.insert(symbol);

  const std::vector<Expr> equations = problem.equations();
  const ExprSet varying = dependents(equations, sources);
  for (const Expr e : post_order(equations, [&](Expr e) { return !varying.contains(e); }))
    if (!shapes.contains(e)) shapes[e] = shape_of(e, shapes, varying);

  std::vector<Vanishing> kinds(equations.size(), Vanishing::harmless);
  for (size_t i = 0; i < problem.differential; ++i) {
    const Shape& rate = shapes.at(equations[i]);
    if (rate.is_linear || std::ranges::count(rate.factors, problem.variables[i].symbol) == 0) continue;
    if (rate.divides) kinds[i] = Vanishing::saturated;
    if (rate.sign >= 0) kinds[i] = Vanishing::population;
  }
  return kinds;
}

std::vector<double> find_periods(const Problem& problem) {
  ExprMap<double> periods;
  const auto note = [&](Expr e, double period) {
    double& known = periods.try_emplace(e, period).first->second;
    known = std::min(known, period);
  };
  const std::vector<Expr> nodes = post_order(problem.equations());
  for (const Expr e : std::views::reverse(nodes)) {
    if (e.op() == Op::sin || e.op() == Op::cos) note(e[0], 2 * std::numbers::pi);
    if (!periods.contains(e)) continue;
    const double period = periods.at(e);
    if (e.op() == Op::negate || e.op() == Op::add || e.op() == Op::subtract)
      for (const Expr operand : e.operands()) note(operand, period);
    else if (e.op() == Op::multiply && e[0].constant())
      note(e[1], period / std::abs(*e[0].constant()));
    else if (e.op() == Op::divide && e[1].constant())
      note(e[0], period * std::abs(*e[1].constant()));
  }
  std::vector<double> found;
  for (const Expr symbol : problem.symbols())
    found.push_back(periods.contains(symbol) ? periods.at(symbol) : INFINITY);
  return found;
}

}  // namespace odec::derive
