#include "compiler/derive/past_values.h"

#include <algorithm>
#include <cmath>

#include "compiler/support/errors.h"
#include "compiler/symbolic/bounds.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/singular_points.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Facts;
using symbolic::Op;

// Beyond this many, what each lag would add to every restart costs more than it gains.
constexpr size_t few_lags = 16;

std::vector<Expr> past_nodes(std::span<const Expr> roots) {
  std::vector<Expr> nodes = post_order(roots);
  std::erase_if(nodes, [](Expr e) { return e.op() != Op::past; });
  return nodes;
}

// Tells the times that are t less a constant.
class ConstantDelays {
 public:
  ConstantDelays(Expr time, std::span<const Expr> changing) : time_(time), facts_(std::array{time}) {
    for (const Expr symbol : changing) facts_.add_variable(symbol, Facts::not_polynomial);
  }

  // Null for any other time.
  Expr length_of(Expr then) {
    if (facts_.degree(then) != 1 || !differentiate(then, time_).is(1)) return {};
    return -substitute(then, {{time_, time_.graph().constant(0)}});
  }
  bool changes(Expr e) { return facts_.varies(e); }

 private:
  Expr time_;
  Facts facts_;
};

std::vector<Expr> signals_of(const model::Model& model) {
  std::vector<Expr> symbols;
  for (const model::State& state : model.states) symbols.push_back(state.symbol);
  for (const model::Input& input : model.inputs) symbols.push_back(input.symbol);
  return symbols;
}

class PastResolver {
 public:
  PastResolver(Problem& problem, const model::Model& model, bool has_sensitivities)
      : problem_(problem), constants_(model.time, signals_of(model)), has_sensitivities_(has_sensitivities) {
    for (const Expr signal : signals_of(model)) taps_[signal] = {};
    for (const model::History& history : model.histories) histories_[history.symbol] = history.value;
    for (const model::State& state : model.states) {
      if (!state.rate || !taps_.contains(state.rate) || state.rate.name() != state.name + "'") continue;
      velocities_[state.symbol] = state.rate;
      if (histories_.contains(state.symbol))
        histories_.try_emplace(state.rate, differentiate(histories_.at(state.symbol), model.time));
    }
  }

  // A delay that is not in use may have any value.
  void forbid_looking_ahead(std::span<const Expr> roots) {
    const ExprMap<Expr> is_used = conditions_of_use(roots);
    ExprMap<Expr> times;
    for (const Expr node : past_nodes(roots)) {
      Expr& condition = times.try_emplace(node[1], is_used.at(node)).first->second;
      condition = apply(Op::logical_or, condition, is_used.at(node));
    }
    has_few_lags_ = times.size() <= few_lags;
    const Expr zero = problem_.graph->constant(0);
    for (const auto& [time, condition] : times) {
      const Expr length = constants_.length_of(time);
      if (length && !constants_.changes(condition))
        problem_.requirements.push_back(
            apply(Op::logical_or, apply(Op::logical_not, condition), apply(Op::less_equal, zero, length)));
      else
        problem_.delays.leads.push_back(apply(Op::blend, condition, time - problem_.time, zero));
    }
  }

  // The past values in its operands are resolved already, and move with the time in them.
  Expr resolve(Expr past) {
    const Expr time = past[1];
    const int order = static_cast<int>(*past[2].constant());
    if (time == problem_.time && order == 0) return past[0];
    return rewrite(past.operands().first(1),
                   [&](Expr original, Expr rebuilt) {
                     if (original.op() == Op::rate)
                       throw UserError(
                           "a delayed expression cannot contain a prime of an unknown or of another "
                           "expression; delay what it is the rate of, as in `e(t - tau)'`");
                     return original == problem_.time  ? time
                            : taps_.contains(original) ? read(original, time, order)
                                                       : rebuilt;
                   })
        .front();
  }

 private:
  Expr read(Expr signal, Expr time, int order) {
    if (order > 0 && velocities_.contains(signal)) return read(velocities_.at(signal), time, order - 1);
    Expr& tap = taps_.at(signal);
    if (!tap) problem_.delays.taps.push_back({tap = problem_.graph->symbol(signal.name()), signal});
    Expr value = apply(Op::past, tap, time, problem_.graph->constant(order));
    if (histories_.contains(signal)) value = with_history(value, histories_.at(signal), order);
    // Without a delay it is an ODE, whose Jacobian an implicit method needs. But this form does not tell how
    // the value changes with the delay.
    const Expr length = order == 0 && !has_sensitivities_ ? constants_.length_of(time) : Expr{};
    return length ? apply(Op::blend, length, value, signal) : value;
  }

  // The end of a history is a switch like any other, unless that would make too many. Steps still end there.
  Expr with_history(Expr past, Expr history, int order) const {
    for (int i = 0; i < order; ++i) history = differentiate(history, problem_.time);
    const Expr start = problem_.schedule.start, before = substitute(history, {{problem_.time, past[1]}});
    if (has_few_lags_ || has_sensitivities_)
      return apply(Op::select, apply(Op::less, past[1], start), before, past);
    const Expr rounding = time_rounding * (apply(Op::abs, problem_.time) + apply(Op::abs, start));
    return apply(Op::blend, apply(Op::less, past[1], start - rounding), before, past);
  }

  Problem& problem_;
  ConstantDelays constants_;
  bool has_sensitivities_;
  bool has_few_lags_ = true;
  ExprMap<Expr> taps_;  // of every state and input; null until it is read
  ExprMap<Expr> histories_;
  ExprMap<Expr> velocities_;  // of the states of second order
};

std::vector<Expr> changing_symbols(const Problem& problem) {
  std::vector<Expr> symbols = problem.symbols();
  for (size_t group = 0; group < discrete_groups; ++group)
    symbols.append_range(problem.discrete_symbols(static_cast<Discrete>(group)));
  return symbols;
}

// The times of the past values that steps must not cross a discontinuity of. Steps with noise end only at
// times that are known beforehand, and are too rough for anything but a jump to matter.
ExprSet times_to_track(Problem& problem, ConstantDelays& constants) {
  std::vector<Expr> roots = values_at(problem.followed_expressions());
  for (const Switch& each : problem.state_switches) roots.push_back(each.argument);
  Facts moving(problem.moving_symbols());
  ExprSet times;
  for (const Expr node : past_nodes(roots))
    if (moving.varies(node[1]) && (problem.noises.empty() || constants.length_of(node[1])))
      times.insert(node[1]);
  const bool is_worthwhile = problem.noises.empty() || (problem.has_restarts() && times.size() <= few_lags);
  return is_worthwhile ? times : ExprSet{};
}

// Its passing a discontinuity, in either direction, is a zero crossing. The slack covers the difference
// between the switch's rounding and that of the kernel's own test.
void watch_lag(Problem& problem, Lag& lag, double epsilon) {
  constexpr double roundings = 16;
  lag.from = problem.graph->symbol("from");
  lag.until = problem.graph->symbol("until");
  lag.slack = roundings * epsilon * (size_of_terms(lag.time) + apply(Op::abs, problem.schedule.start));
  for (const Expr argument : {lag.time - lag.until, lag.from - lag.time - 2 * lag.slack})
    problem.state_switches.push_back({problem.graph->symbol("passes"), argument, false, true});
}

bool is_neutral(const Problem& problem, const ExprMap<Expr>& signals) {
  const std::vector<Expr> equations = problem.equations();
  const auto is_derivative = [](Expr past) { return !past[2].is(0); };
  const auto is_algebraic = [&](Expr past) {
    const size_t index = problem.index_of(signals.at(past[0]));
    return index >= problem.differential && index < problem.variables.size();
  };
  return std::ranges::any_of(past_nodes(equations), is_derivative) ||
         std::ranges::any_of(past_nodes(std::span(equations).subspan(problem.differential)), is_algebraic);
}

}  // namespace

void resolve_past_values(Problem& problem, const model::Model& model,
                         std::vector<model::Constraint>& constraints, bool has_sensitivities) {
  const auto expressions = [&] {
    std::vector<Expr*> places = problem.all_expressions();
    for (model::Constraint& constraint : constraints) places.push_back(&constraint.residual);
    return places;
  };
  const std::vector<Expr> roots = values_at(expressions());
  if (past_nodes(roots).empty()) return;
  PastResolver resolver(problem, model, has_sensitivities);
  resolver.forbid_looking_ahead(roots);
  rewrite_in_place(expressions(), [&](auto all) {
    return rewrite(all, [&](Expr, Expr e) { return e.op() == Op::past ? resolver.resolve(e) : e; });
  });
}

void find_lags(Problem& problem, double epsilon) {
  Delays& delays = problem.delays;
  if (delays.empty()) return;
  ConstantDelays constants(problem.time, changing_symbols(problem));
  ExprMap<Expr> signals;
  for (const Tap& tap : std::exchange(delays.taps, {})) signals[tap.symbol] = tap.signal;
  // An input without a table is its default at all times.
  rewrite_in_place(problem.all_expressions(), [&](auto roots) {
    return rewrite(roots, [&](Expr, Expr e) {
      if (e.op() != Op::past || constants.changes(signals.at(e[0]))) return e;
      return e[2].is(0) ? signals.at(e[0]) : problem.graph->constant(0);
    });
  });
  delays.is_neutral = is_neutral(problem, signals);

  const ExprSet tracked = times_to_track(problem, constants);
  const std::vector<Expr> nodes = past_nodes(values_at(problem.all_expressions()));
  ExprSet times;
  for (const Expr time : tracked)
    if (!constants.length_of(time)) times.insert(time);
  delays.varying = times.size();
  times.insert(tracked.begin(), tracked.end());
  delays.tracked = times.size();
  for (const Expr node : nodes) times.insert(node[1]);
  for (const Expr time : times) delays.lags.push_back({time, constants.length_of(time)});
  for (Lag& lag : std::span(delays.lags).first(delays.varying)) watch_lag(problem, lag, epsilon);

  ExprMap<Expr> taps;
  for (const Expr node : nodes) {
    const Expr symbol = taps[node] = problem.graph->symbol(node[0].name());
    delays.taps.push_back(
        {symbol, signals.at(node[0]), static_cast<size_t>(times.find(node[1]) - times.begin())});
  }
  rewrite_in_place(problem.all_expressions(), [&](auto roots) {
    return rewrite(roots, [&](Expr original, Expr e) {
      return taps.contains(original) ? apply(Op::past, taps.at(original), e[1], e[2]) : e;
    });
  });
}

}  // namespace odec::derive
