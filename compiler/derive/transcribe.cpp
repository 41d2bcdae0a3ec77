#include "compiler/derive/transcribe.h"

#include <cfloat>
#include <cmath>
#include <utility>

#include "compiler/support/diagnostics.h"

namespace odec::derive {
namespace {

using symbolic::Op;

void set_level(Event& event, const model::Event& source, Problem& problem) {
  const Expr zero = problem.graph->constant(0), start = problem.schedule.start;
  if (source.condition) {
    event.level = source.condition;
    event.level_before_start = source.initially ? zero : Expr{};
    event.has_condition = true;
  } else if (source.period) {
    const Expr from = source.from ? source.from : start;
    const Expr periods = apply(Op::select, apply(Op::less, problem.time, from), zero - 1,
                               (problem.time - from) / source.period);
    event.level = apply(Op::floor, periods) + 1;
    // The slack keeps a start on the beat from counting as past it.
    event.level_before_start =
        apply(Op::max, apply(Op::ceil, (start - from) / source.period * (1 - 1e-12)), zero);
    problem.requirements.push_back(apply(Op::less, zero, source.period));
  } else {
    event.level = event.level_before_start = zero;
    for (const Expr time : source.times) {
      event.level = event.level + apply(Op::less_equal, time, problem.time);
      event.level_before_start = event.level_before_start + apply(Op::less, time, start);
      problem.requirements.push_back(apply(Op::equal, time, time));
    }
  }
}

void add_events(Problem& problem, const model::Model& model) {
  int named = 0;
  for (const model::Event& source : model.events) {
    Event event{.stops = source.stops, .log_number = source.name.empty() ? -1 : named++};
    set_level(event, source, problem);
    for (const auto& [state, value] : source.assignments)
      event.assignments.push_back({model.states[state].symbol, value});
    problem.events.push_back(std::move(event));
  }
}

void add_summaries(Problem& problem, const model::Model& model) {
  using enum model::SummaryKind;
  for (model::Summary summary : model.summaries) {
    const bool counts =
        summary.kind == count || summary.kind == first || summary.kind == last || summary.kind == period;
    if (summary.kind == time_in) {
      summary.kind = integral;
      if (summary.event) summary.subject = model.events[*summary.event].condition;
      if (!summary.subject) fail(summary.span, "`time_in` needs a condition, and this event has only times");
    } else if (counts && !summary.event) {
      summary.event = problem.events.size();
      problem.events.push_back({.level = std::exchange(summary.subject, {})});
    }
    problem.summaries.push_back({std::move(summary)});
  }
}

}  // namespace

Problem transcribe(const model::Model& model) {
  Problem problem{.graph = model.graph, .time = model.time};
  const auto own_or_given = [&](Expr own, const char* name) {
    const Expr given = problem.given.emplace_back(model.graph->symbol(name));
    return own ? own : given;
  };
  problem.schedule = {own_or_given(model.schedule.start, "start"),
                      own_or_given(model.schedule.warmup, "warmup"),
                      own_or_given(model.schedule.duration, "duration")};
  // The runtime checks the times that it gives, so only the computed ones need it here.
  const auto require = [&](Expr value, double lowest) {
    if (!value) return;
    problem.requirements.push_back(apply(Op::less_equal, model.graph->constant(lowest), value));
    problem.requirements.push_back(apply(Op::less, value, model.graph->constant(INFINITY)));
  };
  require(model.schedule.start, -DBL_MAX);
  require(model.schedule.warmup, 0);
  require(model.schedule.duration, 0);

  ExprSet states;
  for (const model::State& state : model.states) {
    problem.variables.push_back(
        {state.name, state.span, state.symbol, state.initial, state.rate, int(states.size())});
    problem.states.push_back(state.symbol);
    problem.final.push_back({state.name, state.symbol});
    states.insert(state.symbol);
  }
  problem.series = model.saved;
  for (const NamedExpr& saved : model.saved)
    if (!states.contains(saved.value) || saved.value.name() != saved.name) problem.final.push_back(saved);
  for (const model::Noise& noise : model.noises) problem.noises.push_back(noise.symbol);
  add_events(problem, model);
  add_summaries(problem, model);
  return problem;
}

}  // namespace odec::derive
