// A perturbation moves a switch in time by -(its effect on the argument)/(the argument's rate). For the jump
// the tangent follows the solution over that shift, with the rates from before; afterwards it goes back by as
// much, with the rates from after.
#include "compiler/derive/saltation.h"

#include <algorithm>
#include <cmath>

#include "compiler/derive/delayed_tangents.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Op;

// The switches that have an effect; the rest are breakpoints.
ExprSet modes_in_use(Problem problem, const std::vector<Switch>& switches) {
  std::vector<Expr> roots;
  for (const Expr* expression : problem.followed_expressions()) roots.push_back(*expression);
  for (const Switch& each : switches) roots.push_back(each.argument);
  const std::vector<Expr> nodes = post_order(roots);
  return {nodes.begin(), nodes.end()};
}

std::vector<Switch> all_switches(const Problem& problem) {
  std::vector<Switch> switches = problem.time_switches;
  switches.append_range(problem.state_switches);
  return switches;
}

ExprMap<Expr> changes_by_mode(const std::vector<Switch>& switches, const std::vector<Expr>& changes) {
  ExprMap<Expr> change_of;
  for (size_t i = 0; i < switches.size(); ++i) change_of[switches[i].mode] = changes[i];
  return change_of;
}

// A switch that only follows the jump of one inside it has no time of its own.
Expr is_crossed(Expr mode, Expr argument, const ExprMap<Expr>& change_of) {
  Expr crosses = change_of.at(mode);
  for (const Expr node : post_order(std::span(&argument, 1)))
    if (change_of.contains(node))
      crosses = apply(Op::logical_and, crosses, apply(Op::logical_not, change_of.at(node)));
  return crosses;
}

// NaN where two switches that move differently coincide: the solution then has no derivative in general.
Expr shift_of(const Problem& primal, const std::vector<Switch>& switches, const std::vector<Expr>& changes,
              const ExprMap<Expr>& rates, const Direction& direction, std::vector<ArrivalShift> shifts) {
  const ExprMap<Expr> change_of = changes_by_mode(switches, changes);
  const ExprSet used = modes_in_use(primal, switches);

  const Expr zero = primal.graph->constant(0), infinity = primal.graph->constant(INFINITY);
  Expr least = infinity, greatest = -infinity;
  for (const auto& [mode, argument, is_floor, is_kink] : switches) {
    if (is_kink || !used.contains(mode)) continue;
    const Expr crosses = is_crossed(mode, argument, change_of);
    const Expr effect = differentiate(argument, direction.seeds);
    const Expr shift =
        effect.is(0) ? zero : apply(Op::select, effect, -effect / differentiate(argument, rates), zero);
    shifts.push_back({crosses, shift});
  }
  for (const auto& [crosses, shift] : shifts) {
    least = apply(Op::min, least, apply(Op::select, crosses, shift, infinity));
    greatest = apply(Op::max, greatest, apply(Op::select, crosses, shift, -infinity));
  }
  const auto [earliest, latest] = direction.dose_shifts.first ? direction.dose_shifts : std::pair(zero, zero);
  const Expr is_dosed = changes.back();
  least = apply(Op::select, is_dosed, apply(Op::min, least, earliest), least);
  greatest = apply(Op::select, is_dosed, apply(Op::max, greatest, latest), greatest);

  const Expr agree = apply(Op::less_equal, greatest - least, same_shift * apply(Op::abs, least));
  return apply(Op::select, apply(Op::less, greatest, least), zero,
               apply(Op::select, agree, least, zero + NAN));
}

}  // namespace

ExprMap<Expr> rates_on_arrival(const Problem& primal, const Saltation& saltation) {
  ExprMap<Expr> rates = primal.rates();
  for (size_t i = 0; i < saltation.slopes.size(); ++i) {
    const Expr slope = saltation.slopes[i];
    Expr& rate = rates.at(primal.variables[i].symbol);
    rate = apply(Op::select, apply(Op::equal, slope, slope), slope, rate);
  }
  return rates;
}

void add_saltation(Problem& problem, const Problem& primal, const Direction& direction) {
  Saltation& saltation = problem.saltation;
  const std::vector<Switch> switches = all_switches(primal);
  while (saltation.changes.size() <= switches.size())
    saltation.changes.push_back(problem.graph->symbol("changes"));

  const bool can_shift = jumps_can_shift(primal);
  const ExprMap<Expr> arriving = rates_on_arrival(primal, saltation);
  const Expr zero = problem.graph->constant(0);
  std::vector<ArrivalShift> delayed = add_arrival_shifts(problem, primal, arriving, direction.seeds);
  delayed.append_range(direction.firings);
  saltation.shifts.push_back(
      {direction.shift,
       can_shift ? shift_of(primal, switches, saltation.changes, arriving, direction, delayed) : zero});
  // An infinite rate does not matter where nothing shifts.
  const auto move = [&](Expr rate) {
    return can_shift ? apply(Op::select, direction.shift, rate * direction.shift, zero) : zero;
  };
  for (const Variable& variable : std::span(primal.variables).first(primal.differential)) {
    const Expr tangent = direction.seeds.at(variable.symbol);
    saltation.before.push_back({tangent, tangent + move(arriving.at(variable.symbol))});
    saltation.after.push_back({tangent, tangent - move(variable.equation)});
  }
}

std::vector<Expr> add_cause_of_jumps(Problem& problem, const ExprMap<Expr>& seeds) {
  const Problem primal = problem;
  const std::vector<Switch> switches = all_switches(primal);
  const ExprSet used = modes_in_use(primal, switches);
  std::vector<Switch> moving = switches;
  std::erase_if(moving, [&](const Switch& each) {
    return each.is_kink || !used.contains(each.mode) || differentiate(each.argument, seeds).is(0);
  });
  if (moving.empty()) return {};

  symbolic::Graph& graph = *problem.graph;
  Saltation& saltation = problem.saltation;
  if (!primal.state_switches.empty())
    std::generate_n(std::back_inserter(saltation.slopes), primal.differential,
                    [&] { return graph.symbol("slope"); });
  add_saltation(problem, primal, {0, problem.time, graph.symbol("cause"), seeds});
  saltation.before.clear();
  saltation.after.clear();

  const ExprMap<Expr> change_of = changes_by_mode(switches, saltation.changes);
  std::vector<Expr> arguments;
  Expr cause = graph.constant(0);
  for (const Switch& each : moving) {
    arguments.push_back(each.argument);
    cause = apply(Op::max, cause,
                  static_cast<double>(arguments.size()) * is_crossed(each.mode, each.argument, change_of));
  }
  Expr& shift = saltation.shifts.front().value;
  shift = apply(Op::select, apply(Op::equal, shift, shift), cause, shift);
  return arguments;
}

}  // namespace odec::derive
