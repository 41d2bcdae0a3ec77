#include "compiler/derive/readings.h"

#include "compiler/symbolic/arrays.h"
#include "compiler/symbolic/bounds.h"
#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/radii.h"
#include "compiler/symbolic/singular_points.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Op;

bool looks_at_shape(model::SummaryKind kind) {
  using enum model::SummaryKind;
  return kind == time_of_min || kind == time_of_max || kind == peaks || kind == troughs ||
         kind == periodicity || kind == count || kind == first || kind == last || kind == period ||
         kind == time_in || kind == apd;
}

// What the outputs divide by something that varies, or multiply by an exponential, as in x*exp(t).
std::vector<Expr> magnified_factors(std::span<const Expr> outputs, const Problem& problem) {
  symbolic::Facts facts(problem.moving_symbols());
  std::vector<Expr> factors;
  for (const Expr e : post_order(outputs)) {
    if (e.op() == Op::divide && facts.varies(e[1])) factors.push_back(e[0]);
    for (int i = 0; i < 2 && e.op() == Op::multiply; ++i)
      if (grows_exponentially(e[i]) && facts.varies(e[i])) factors.push_back(e[1 - i]);
  }
  return factors;
}

// Each with the condition on which it is read.
std::vector<std::pair<Expr, Expr>> arguments_read(const Problem& problem) {
  const Expr always = problem.graph->constant(1);
  std::vector<std::pair<Expr, Expr>> arguments;
  std::vector<Expr> roots;
  for (const auto* outputs : {&problem.final, &problem.series})
    for (const NamedExpr& output : *outputs) roots.push_back(output.value);
  for (const Summary& summary : problem.summaries) {
    if (summary.subject) roots.push_back(summary.subject);
    if (summary.subject && looks_at_shape(summary.kind)) arguments.emplace_back(summary.subject, always);
  }
  roots.append_range(problem.observations.arguments);
  for (const Expr argument : problem.observations.logarithms) arguments.emplace_back(argument, always);
  for (const Expr magnified : magnified_factors(roots, problem)) arguments.emplace_back(magnified, always);
  for (const Expr rate : problem.equations()) roots.push_back(rate);
  for (const Switch& each : problem.state_switches) {
    roots.push_back(each.argument);
    if (!each.is_kink) arguments.emplace_back(each.argument, always);
  }
  for (const Event& event : problem.events) {
    for (const auto* assignments : {&event.captures, &event.assignments})
      for (const auto& [target, value] : *assignments)
        if (value != target) arguments.emplace_back(roots.emplace_back(value), always);
    if (event.delay) arguments.emplace_back(roots.emplace_back(event.delay), always);
  }

  for (const auto& [node, kind, argument, applies] : find_singular_points(roots, problem.symbols())) {
    // A power above 1 only makes a small error smaller.
    const Expr is_steep = node.op() == Op::power ? apply(Op::less, node[1], always) : always;
    arguments.emplace_back(argument, apply(Op::logical_and, applies, is_steep));
  }
  // Comparisons that are not switches, but for those that only choose between two formulas.
  ExprSet reached(roots.begin(), roots.end());
  for (size_t i = 0; i < reached.size(); ++i) {
    const Expr e = reached.values()[i];
    for (const Expr operand : e.operands().subspan(e.op() == Op::blend ? 1 : 0)) reached.insert(operand);
    if (e.op() == Op::less || e.op() == Op::less_equal) arguments.emplace_back(e[0] - e[1], always);
    if (e.op() == Op::atan2) arguments.emplace_back(apply(Op::abs, e[0]) + apply(Op::abs, e[1]), always);
  }
  return arguments;
}

}  // namespace

Readings find_readings(const Problem& problem) {
  const Expr zero = problem.graph->constant(0);
  const std::vector<std::pair<Expr, Expr>> read = arguments_read(problem);
  std::vector<Expr> arguments(read.size());
  std::ranges::transform(read, arguments.begin(), &std::pair<Expr, Expr>::first);

  Readings readings;
  ExprMap<Expr> seeds;
  for (const Expr symbol : problem.symbols())
    seeds[symbol] = readings.uncertainties.emplace_back(problem.graph->symbol("uncertainty"));
  // An exponential is never small because its argument is, so it need not be computed.
  for (const Expr node : post_order(arguments))
    if (grows_exponentially(node) && traits(node.op()).range.low >= 0) seeds[node] = zero;

  symbolic::Radii radii(std::move(seeds));
  const std::vector<Expr> sizes = symbolic::size_of_terms(arguments, {});
  ExprSet errors;
  for (size_t i = 0; i < read.size(); ++i)
    if (const Expr radius = radii.of(arguments[i]); !radius.is(0) && !read[i].second.is(0))
      errors.insert(apply(Op::blend, read[i].second, radius / sizes[i], zero));
  readings.relative_errors = spread_arrays(errors.values());
  return readings;
}

}  // namespace odec::derive
