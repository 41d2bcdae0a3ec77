#include "compiler/derive/transcribe.h"

#include <cfloat>
#include <cmath>
#include <utility>

#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Op;

// Whether `e` changes along the solution, and without jumps of its own.
bool varies_continuously(Expr e, const Problem& problem) {
  bool moves = false;
  for (const Expr node : post_order(std::span(&e, 1))) {
    if (node.op() == Op::modulo ||
        (!node.operands().empty() && node.op() != Op::rate && !info(node.op()).partial))
      return false;
    const size_t state = node.op() == Op::symbol ? problem.index_of(node) : problem.variables.size();
    const bool is_discrete =
        state == problem.variables.size() || problem.variables[state].equation == problem.graph->constant(0);
    moves = moves || node == problem.time || !is_discrete;
  }
  return moves;
}

// Whether the expression follows a variable that flows, at least between its jumps.
bool follows_variables(Expr e, const Problem& problem) {
  std::vector<Expr> flowing;
  for (const Variable& variable : problem.variables)
    if (!variable.equation || !variable.equation.is(0)) flowing.push_back(variable.symbol);
  return !jacobian(std::span(&e, 1), flowing).empty();
}

std::vector<Expr> conjuncts_of(Expr condition) {
  const auto is_conjunct = [](Expr e) { return e.op() != Op::logical_and; };
  std::vector<Expr> nodes = post_order(std::span(&condition, 1), is_conjunct);
  std::erase_if(nodes, std::not_fn(is_conjunct));
  return nodes;
}

// No step ends on an exact value, so an equality is watched for being passed.
void watch_condition(Event& event, Expr condition, const Problem& problem) {
  event.level = condition;
  std::vector<Expr> parts = conjuncts_of(condition);
  const auto equality = std::ranges::find_if(parts, [&](Expr e) {
    return e.op() == Op::equal &&
           (varies_continuously(e[0] - e[1], problem) || follows_variables(e[0] - e[1], problem));
  });
  if (equality == parts.end()) return;
  const Expr difference = (*equality)[0] - (*equality)[1];
  event.is_equality = true;
  event.level = apply(Op::sign, difference);
  if (!varies_continuously(difference, problem)) event.jumping_difference = difference;
  parts.erase(equality);
  for (const Expr part : parts) event.guard = event.guard ? apply(Op::logical_and, event.guard, part) : part;
}

void set_level(Event& event, const model::Event& source, Problem& problem) {
  const Expr zero = problem.graph->constant(0), start = problem.schedule.start;
  // An instant that is on the start, but for rounding, is not past.
  const auto time_since = [&](Expr time) {
    return start - time - time_rounding * (apply(Op::abs, start) + apply(Op::abs, time));
  };
  if (source.condition) {
    event.level = source.condition;
    if (!source.initially && !source.is_cancellable) watch_condition(event, source.condition, problem);
    event.level_before_start = source.initially ? zero : Expr{};
    event.has_condition = true;
  } else if (source.from && problem.schedule.is_backward) {
    // The same instants as forwards, so `from` is the last of them.
    const Expr periods = apply(Op::select, apply(Op::less, source.from, problem.time), zero,
                               (problem.time - source.from) / source.period);
    event.level = apply(Op::floor, periods) + 1;
    event.level_before_start =
        apply(Op::min, apply(Op::ceil, time_since(source.from) / source.period), zero + 1);
    problem.requirements.push_back(apply(Op::less, zero, source.period));
  } else if (source.period) {
    const Expr from = source.from ? source.from : start;
    const Expr periods = apply(Op::select, apply(Op::less, problem.time, from), zero - 1,
                               (problem.time - from) / source.period);
    event.level = apply(Op::floor, periods) + 1;
    event.level_before_start = apply(Op::max, apply(Op::ceil, time_since(from) / source.period), zero);
    problem.requirements.push_back(apply(Op::less, zero, source.period));
  } else {
    event.level = event.level_before_start = zero;
    event.times = source.times;
    for (const Expr time : source.times) {
      event.level = event.level + apply(Op::less_equal, time, problem.time);
      event.level_before_start = event.level_before_start + apply(Op::less, zero, time_since(time));
      problem.requirements.push_back(apply(Op::equal, time, time));
    }
  }
}

void add_events(Problem& problem, const model::Model& model) {
  int named = 0;
  for (const model::Event& source : model.events) {
    Event event{.stops = source.stops,
                .rests = source.rests,
                .log_number = source.name.empty() ? -1 : named++,
                .delay = source.delay,
                .priority = source.priority,
                .is_cancellable = source.is_cancellable,
                .draws = source.draws};
    for (const auto& [symbol, value] : source.captures) event.captures.push_back({symbol, value});
    event.span = source.span;
    set_level(event, source, problem);
    for (const auto& [state, value] : source.assignments)
      event.assignments.push_back({model.states[state].symbol, value});
    problem.events.push_back(std::move(event));
  }
}

bool counts_condition(const model::Summary& summary) {
  using enum model::SummaryKind;
  const auto kind = summary.kind;
  return (kind == count || kind == first || kind == last || kind == period) && !summary.event;
}

// Whether the condition compares something that moves with the states, and never jumps. Its crossings can
// then be read off the interpolant, and need not end a step.
bool is_smooth_comparison(Expr condition, const Problem& problem, const model::Model& model, bool has_doses) {
  const auto interferes = [](const model::Event& event) { return event.stops || !event.assignments.empty(); };
  if (has_doses || !model.constraints.empty() || std::ranges::any_of(model.events, interferes)) return false;
  if (condition.op() != Op::less && condition.op() != Op::less_equal) return false;
  const std::vector<Expr> nodes = post_order(condition.operands());
  const auto can_jump = [&](Expr e) {
    return e.op() == Op::rate || std::ranges::contains(model.inputs, e, &model::Input::symbol);
  };
  const auto is_state = [&](Expr e) {
    return e.op() == Op::symbol && problem.index_of(e) < problem.variables.size();
  };
  return varies_continuously(condition[0] - condition[1], problem) && std::ranges::any_of(nodes, is_state) &&
         std::ranges::none_of(nodes, can_jump);
}

// Whether a rate jumps with the states, so that the solution may slide along a threshold.
bool has_state_switches(const Problem& problem) {
  const std::vector<Expr> symbols = problem.symbols();
  return std::ranges::any_of(dependents(problem.equations(), {symbols.begin(), symbols.end()}), [](Expr e) {
    return e.is_condition() ||
           (!e.operands().empty() && traits(e.op()).continuity == symbolic::Continuity::jump);
  });
}

// The events that only count go before the model's, one of which may stop the run at the same instant.
void add_summaries(Problem& problem, const model::Model& model, bool has_doses, bool has_sensitivities) {
  using enum model::SummaryKind;
  const auto needs_event = [&](const model::Summary& summary) {
    return counts_condition(summary) && !is_smooth_comparison(summary.subject, problem, model, has_doses);
  };
  const size_t counters = std::ranges::count_if(model.summaries, needs_event);
  for (const model::Summary& source : model.summaries) {
    Summary& summary = problem.summaries.emplace_back(source);
    const Expr subject = summary.subject;
    // The derivative of a time comes from the shifts of switches.
    if (summary.kind == time_in &&
        (has_sensitivities || !is_smooth_comparison(subject, problem, model, has_doses) ||
         has_state_switches(problem))) {
      summary.kind = integral;
      if (summary.event) summary.subject = model.events[*summary.event].condition;
    } else if (summary.event) {
      *summary.event += counters;
    } else if (needs_event(summary)) {
      summary.event = problem.events.size();
      watch_condition(problem.events.emplace_back(), std::exchange(summary.subject, {}), problem);
    } else if (counts_condition(summary) || summary.kind == time_in) {
      summary.is_for_positive = subject.op() == Op::less;
      summary.subject = summary.is_for_positive ? subject[1] - subject[0] : subject[0] - subject[1];
    }
  }
}

}  // namespace

Problem transcribe(const model::Model& model, bool has_doses, bool has_sensitivities) {
  Problem problem{.graph = model.graph, .time = model.time};
  const auto own_or_given = [&](Expr own, const char* name) {
    const Expr given = problem.run_inputs.emplace_back(model.graph->symbol(name));
    return own ? own : given;
  };
  model::Schedule& schedule = problem.schedule = model.schedule;
  schedule.start = own_or_given(schedule.start, "start");
  schedule.warmup = own_or_given(schedule.warmup, "warmup");
  schedule.duration = own_or_given(schedule.duration, "duration");
  // The runtime checks the times that it gives, so only the computed ones need it here.
  const auto require = [&](Expr value, double lowest) {
    if (!value) return;
    problem.requirements.push_back(apply(Op::less_equal, model.graph->constant(lowest), value));
    problem.requirements.push_back(apply(Op::less, value, model.graph->constant(INFINITY)));
  };
  require(model.schedule.start, -DBL_MAX);
  require(model.schedule.warmup, 0);
  require(model.schedule.duration, 0);
  for (const Expr interval : {schedule.save_every, schedule.summary_every, schedule.sample_every})
    require(interval, DBL_MIN);

  ExprSet states;
  for (const model::State& state : model.states) {
    problem.variables.push_back(
        {state.name, state.span, state.symbol, state.initial, state.rate, int(states.size())});
    problem.states.push_back(state.symbol);
    problem.final.push_back({{state.name, state.symbol, state.array}});
    states.insert(state.symbol);
  }
  for (const NamedExpr& saved : model.saved) {
    problem.series.push_back({saved});
    if (!states.contains(saved.value) || saved.value.name() != saved.name) problem.final.push_back({saved});
  }
  for (const model::Noise& noise : model.noises) problem.noises.push_back(noise.symbol);
  add_summaries(problem, model, has_doses, has_sensitivities);
  add_events(problem, model);
  return problem;
}

}  // namespace odec::derive
