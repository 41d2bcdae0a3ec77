#include "compiler/derive/waves.h"

#include "compiler/symbolic/arrays.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/singular_points.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

// Up to so many, a rotation that all angles share is left to cancel.
constexpr size_t most_exact_phases = 128;

// Each phase has the condition on which it is used.
void add_phase(ExprMap<Expr>& phases, Expr phase, Expr is_used) {
  Expr& known = phases.try_emplace(phase, is_used).first->second;
  if (known != is_used) known = apply(symbolic::Op::logical_or, known, is_used);
}

// Coupled oscillators have far more differences than angles, and none moves by more than twice an angle.
ExprMap<Expr> without_differences(const ExprMap<Expr>& phases, const ExprSet& moving) {
  using symbolic::Op;
  ExprMap<Expr> angles;
  for (auto [phase, is_used] : phases) {
    const auto is_sum = [&] {
      return phase.length() == 0 && (phase.op() == Op::add || phase.op() == Op::subtract);
    };
    while (is_sum() && moving.contains(phase[0]) != moving.contains(phase[1]))
      phase = phase[moving.contains(phase[0]) ? 0 : 1];
    if (!is_sum())
      add_phase(angles, phase, is_used);
    else
      for (const Expr angle : phase.operands()) add_phase(angles, 2 * angle, is_used);
  }
  return angles.size() < phases.size() ? angles : phases;
}

}  // namespace

PhaseAdvances derive_phase_advances(const Problem& problem, std::span<const Expr> roots) {
  symbolic::Graph& graph = *problem.graph;
  const std::vector<Expr> symbols = problem.moving_symbols();
  const ExprSet moving = dependents(roots, {symbols.begin(), symbols.end()});
  const auto is_wave = [](Expr e) { return traits(e.op()).growth == symbolic::Growth::periodic; };
  if (std::ranges::none_of(moving, is_wave)) return {};

  const ExprMap<Expr> is_used = conditions_of_use(roots);
  ExprMap<Expr> phases;
  for (const Expr node : moving)
    if (is_wave(node)) add_phase(phases, node[0], is_used.at(node));
  if (phases.size() > most_exact_phases) phases = without_differences(phases, moving);

  PhaseAdvances advances{.length = graph.symbol("length")};
  ExprMap<Expr> seeds{{problem.time, advances.length}};
  for (const Expr symbol : problem.symbols())
    seeds[symbol] = advances.changes.emplace_back(graph.symbol("change"));
  std::vector<Expr> arguments;
  for (const auto& [phase, _] : phases) arguments.push_back(phase);
  const std::vector<Expr> slopes = differentiate(arguments, seeds);
  ExprSet distinct;
  for (size_t i = 0; i < slopes.size(); ++i)
    distinct.insert(apply(symbolic::Op::blend, phases.at(arguments[i]), slopes[i], graph.constant(0)));
  advances.values = spread_arrays(distinct.values());
  return advances;
}

}  // namespace odec::derive
