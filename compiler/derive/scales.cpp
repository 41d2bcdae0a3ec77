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

ExprMap<Shape> shapes_under(std::span<const Expr> roots, const Problem& problem) {
  ExprMap<Shape> shapes{{problem.time, {1}}};
  for (const Expr symbol : problem.symbols()) shapes[symbol] = {1, {symbol}, true};
  for (const Expr symbol : problem.forcing.coefficients) shapes[symbol] = {};
  for (const auto* switches : {&problem.time_switches, &problem.state_switches})
    for (const Switch& each : *switches) shapes[each.mode] = {1};
  ExprSet sources;
  for (const auto& [symbol, _] : shapes) sources.insert(symbol);

  const ExprSet varying = dependents(roots, sources);
  for (const Expr e : post_order(roots, [&](Expr e) { return !varying.contains(e); }))
    if (!shapes.contains(e)) shapes[e] = shape_of(e, shapes, varying);
  return shapes;
}

// Whether one of the expressions is a difference between a linear term and a level far below that term's
// start.
bool has_tiny_threshold(std::span<const Expr> expressions, const Problem& problem) {
  constexpr double tiny = 1e-6;
  const ExprMap<Shape> shapes = shapes_under(expressions, problem);
  std::vector<Expr> ratios;
  for (const Expr e : expressions)
    for (int term = 0; term < 2 && e.op() == Op::subtract && shapes.contains(e[0]); ++term)
      if (shapes.at(e[term]).is_linear && !shapes.at(e[1 - term]).is_linear)
        ratios.push_back(apply(Op::abs, e[1 - term] / e[term]));
  return std::ranges::any_of(values_by_default(problem, ratios), [](double r) { return r > 0 && r < tiny; });
}

bool looks_at_remainders(const Problem& problem) {
  std::vector<Expr> outputs = values_of(problem.final);
  for (const NamedExpr& saved : problem.series) outputs.push_back(saved.value);
  for (const Summary& summary : problem.summaries)
    if (summary.subject && summary.kind != model::SummaryKind::lyapunov) outputs.push_back(summary.subject);
  const ExprMap<Shape> shapes = shapes_under(outputs, problem);
  const auto is_linear = [&](Expr e) { return shapes.contains(e) && shapes.at(e).is_linear; };
  for (const auto& [e, _] : shapes) {
    const bool is_logarithm = e.op() == Op::log || e.op() == Op::log2 || e.op() == Op::log10;
    if ((is_logarithm || e.op() == Op::divide) && is_linear(e.operands().back())) return true;
  }
  for (const Switch& each : problem.state_switches)
    if (!each.is_kink) outputs.push_back(each.argument);
  return has_tiny_threshold(outputs, problem);
}

// Whether all that takes from the variable vanishes with it. Nothing then cancels in its rate as it decays,
// so it has no rounding noise to get lost in.
bool stays_positive(const Variable& variable, const ExprMap<Shape>& shapes) {
  std::vector<std::pair<Expr, int>> terms{{variable.equation, 1}};
  std::array<ExprSet, 2> seen;  // as losses and as gains
  while (!terms.empty()) {
    const auto [e, sign] = terms.back();
    terms.pop_back();
    if (!seen[sign > 0].insert(e).second) continue;
    if (sign * shapes.at(e).sign > 0 || std::ranges::count(shapes.at(e).factors, variable.symbol) > 0)
      continue;
    if (shapes.at(e).sign != 0 || e.operands().empty()) return false;
    const int first = shapes.at(e[0]).sign, last = shapes.at(e.operands().back()).sign;
    const bool is_product = e.op() == Op::multiply || e.op() == Op::divide;
    if (e.op() == Op::add || e.op() == Op::subtract)
      terms.insert(terms.end(), {{e[0], sign}, {e[1], e.op() == Op::add ? sign : -sign}});
    else if (e.op() == Op::negate || (is_product && last != 0))
      terms.emplace_back(e[0], sign * (is_product ? last : -1));
    else if (e.op() == Op::multiply && first != 0)
      terms.emplace_back(e[1], sign * first);
    else
      return false;
  }
  return true;
}

}  // namespace

std::vector<Vanishing> classify_vanishing(const Problem& problem) {
  const std::vector<Expr> equations = problem.equations();
  const bool is_looked_at = looks_at_remainders(problem);
  const ExprMap<Shape> shapes = shapes_under(equations, problem);
  std::vector<Vanishing> kinds(equations.size(), Vanishing::harmless);
  for (size_t i = 0; i < problem.differential; ++i) {
    if (is_looked_at && stays_positive(problem.variables[i], shapes)) {
      kinds[i] = Vanishing::significant;
      continue;
    }
    const Shape& rate = shapes.at(equations[i]);
    if (rate.is_linear || std::ranges::count(rate.factors, problem.variables[i].symbol) == 0) continue;
    if (rate.divides) kinds[i] = Vanishing::saturating;
    if (rate.sign >= 0) kinds[i] = Vanishing::significant;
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
