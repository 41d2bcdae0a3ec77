#include "compiler/derive/delayed_tangents.h"

#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

bool past_can_jump(const Problem& problem) {
  const auto assigns = [](const Event& event) { return !event.assignments.empty(); };
  return problem.delays.is_neutral || std::ranges::any_of(problem.events, assigns) || problem.forcing.knot ||
         !problem.forcing.dosed.empty() || (problem.has_constraints() && !problem.time_switches.empty());
}

}  // namespace

void seed_taps(const Problem& primal, ExprMap<Expr>& seeds) {
  for (const Tap& tap : primal.delays.taps)
    seeds[tap.symbol] = primal.graph->symbol("tangent of " + tap.symbol.name());
}

void add_tangent_taps(Problem& problem, const Problem& primal, const ExprMap<Expr>& seeds) {
  const std::vector<Tap>& taps = primal.delays.taps;
  std::vector<Expr> signals(taps.size());
  std::ranges::transform(taps, signals.begin(), &Tap::signal);
  signals = differentiate(signals, seeds);
  for (size_t i = 0; i < taps.size(); ++i)
    problem.delays.taps.push_back({seeds.at(taps[i].symbol), signals[i], taps[i].lag});
}

bool has_moving_arrivals(const Problem& primal, const ExprSet& moving) {
  if (!past_can_jump(primal)) return false;
  ExprSet sources = moving;
  for (const Expr symbol : primal.symbols()) sources.insert(symbol);
  return std::ranges::any_of(primal.delays.lags, [&](const Lag& lag) {
    return dependents(std::span(&lag.time, 1), sources).contains(lag.time);
  });
}

std::vector<ArrivalShift> add_arrival_shifts(Problem& problem, const Problem& primal,
                                             const ExprMap<Expr>& rates, const ExprMap<Expr>& seeds) {
  if (!past_can_jump(primal)) return {};
  const size_t count = primal.delays.tracked;
  std::vector<Expr>& symbols = problem.delays.arrivals;
  while (symbols.size() < count) symbols.push_back(problem.graph->symbol("arrives"));

  std::vector<Expr> times(count);
  std::ranges::transform(std::span(primal.delays.lags).first(count), times.begin(), &Lag::time);
  const std::vector<Expr> effects = differentiate(times, seeds), speeds = differentiate(times, rates);
  std::vector<ArrivalShift> shifts;
  for (size_t i = 0; i < count; ++i) {
    const Expr at_source = symbols.emplace_back(problem.graph->symbol("shift at source"));
    shifts.push_back({symbols[i], (at_source - effects[i]) / speeds[i]});
  }
  return shifts;
}

}  // namespace odec::derive
