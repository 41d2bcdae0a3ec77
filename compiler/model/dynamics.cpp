// Variables, and the statements that say how they change.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/model/assemble.h"
#include "compiler/model/dependencies.h"
#include "compiler/model/event_locals.h"
#include "compiler/symbolic/traverse.h"

namespace odec::model {
namespace {

using symbolic::ExprMap;
using symbolic::ExprSet;
using symbolic::Op;
using syntax::Expression;
using syntax::Role;
using syntax::Statement;

void add_element(Model& model, const Variable& variable, const Element& element) {
  const auto& [name, span, symbol, value, array] = element;
  const Role role = variable.role;
  switch (role) {
    case Role::parameter: model.parameters.push_back({name, span, symbol, value, array}); break;
    case Role::state:
    case Role::unknown:
      model.states.push_back({name, span, symbol, value, {}, role == Role::unknown, array});
      break;
    case Role::input: model.inputs.push_back({name, span, symbol, value}); break;
    case Role::noise:
      model.noises.push_back({name, span, symbol, variable.pieces.front()->is_stratonovich});
      break;
    default: model.definitions.push_back({name, value});
  }
}

void check_constant(const Element& element) {
  for (const Expr node : symbolic::post_order(std::span(&element.value, 1)))
    if (node.op() == Op::symbol)
      fail(element.span, fmt::format("the constant `{}` depends on `{}`", element.name, node.name()),
           "leave out `const` to make it a named expression");
  if (!element.value.constant())
    fail(element.span, fmt::format("the constant `{}` depends on a large matrix", element.name),
         "leave out `const` to make it a named expression");
}

// Other languages declare an array by its size, whereas here that would be one element.
void check_not_a_size(const Variable& variable, Expander& expander) {
  const Statement& piece = *variable.pieces.front();
  if (variable.role == Role::definition || variable.pieces.size() > 1 || !piece.loop.empty()) return;
  std::vector<std::string> ranges;
  bool could_be_size = false;
  for (const Expression& subscript : piece.target.operands) {
    if (subscript.kind == syntax::Kind::range || subscript.kind == syntax::Kind::binding) return;
    could_be_size = could_be_size || expander.integer(subscript) > 1;
    ranges.push_back(fmt::format("1..{}", subscript.span.text()));
  }
  if (could_be_size)
    fail(piece.target.span, fmt::format("this declares only one element of `{}`", variable.name),
         fmt::format("for a whole array, write `{}[{}]`", variable.name, fmt::join(ranges, ", ")));
}

class Dynamics : Assembly {
 public:
  explicit Dynamics(const Assembly& assembly) : Assembly(assembly), rate_spans_(model.states.size()) {
    for (size_t i = 0; i < model.states.size(); ++i) state_numbers_[model.states[i].symbol] = i;
  }

  void add(const Statement& statement) {
    if (names.is_constraint(statement))
      add_constraints(statement);
    else if (statement.role == Role::rate)
      add_rates(statement);
  }

  void add(const syntax::Event& event) {
    expander.for_each_turn(event.loop, {}, [&](const Scope& turn) { add_event(event, turn); });
  }

  void settle_missing_rates() {
    ExprSet assigned;
    for (const Event& event : model.events)
      for (const Assignment& assignment : event.assignments)
        assigned.insert(model.states[assignment.state].symbol);
    std::vector<Expr> residuals;
    residuals.reserve(model.constraints.size());
    for (const Constraint& constraint : model.constraints) residuals.push_back(constraint.residual);
    const std::vector<Expr> nodes = symbolic::post_order(residuals);
    const ExprSet constrained(nodes.begin(), nodes.end());

    for (State& state : model.states) {
      if (state.rate || state.is_unknown || constrained.contains(apply(Op::rate, state.symbol))) continue;
      if (assigned.contains(state.symbol))
        state.rate = model.graph->constant(0);
      else if (!constrained.contains(state.symbol))
        diagnostics.add({state.span, fmt::format("the state `{}` has no rate", state.name),
                         fmt::format("add `{}' = …`, or make it a `param`", state.name)});
    }
  }

 private:
  using StateVisit = std::function<void(size_t state, Expr value)>;

  void visit_states(const Value& target, const Value& value, const StateVisit& visit) const {
    for (size_t i = 0; i < target.shape.size(); ++i) visit(state_numbers_.at(target.at(i)), value.at(i));
  }

  // Visits each state that the statement's target stands for. Only rates keep the formulas of long arrays.
  void for_each_state(const Statement& statement, const Scope& scope, const StateVisit& visit) {
    const bool is_rate = statement.role == Role::rate;
    if (const std::optional<Turns> turns = is_rate ? expander.many_turns(statement) : std::nullopt) {
      const Value target = expander.expand_turns(statement.target, *turns);
      return visit_states(target, expander.expand_turns(statement.value, *turns), visit);
    }
    expander.for_each_instance(statement, scope, [&](const Scope& instance) {
      const Value target = expander.expand(statement.target, instance);
      const Value value = is_rate ? expander.expand_lazily(statement.value, instance)
                                  : expander.expand(statement.value, instance);
      check_fit(value, target.shape, statement.value.span);
      visit_states(target, value, visit);
    });
  }

  void require_state(const Expression& target, const Scope& scope, std::string_view consequence) const {
    const Variable* variable =
        scope.find(target.name) ? nullptr : names.find_variable(target.name, target.span);
    if (variable && variable->role == Role::state) return;
    if (!variable) fail(target.span, fmt::format("`{}` is not a state, so {}", target.name, consequence));
    throw SourceError(
        {.span = target.span,
         .message = fmt::format("`{}` is {}, so {}", target.name, describe(variable->role), consequence),
         .notes = {{variable->span(), "to let it change, declare it with `state`"}}});
  }

  void add_rates(const Statement& statement) {
    const Span& span = statement.target.span;
    Scope indices;
    for (const Expression& clause : statement.loop) indices.locals.push_back({clause.name, {}});
    for (const Expression& subscript : statement.target.operands)
      if (subscript.kind == syntax::Kind::binding) indices.locals.push_back({subscript.name, {}});
    require_state(statement.target, indices, "it cannot be given a rate");
    for_each_state(statement, {}, [&](size_t number, Expr rate) {
      State& state = model.states[number];
      if (!state.rate) {
        state.rate = rate;
        rate_spans_[number] = span;
      } else if (mentions_rate(rate) || mentions_rate(state.rate)) {
        // Of two equations for one rate, the one with other rates in it determines those.
        const Expr implicit = mentions_rate(rate) ? rate : std::exchange(state.rate, rate);
        model.constraints.push_back({span, apply(Op::rate, state.symbol) - implicit});
      } else {
        throw SourceError({.span = span,
                           .message = fmt::format("`{}` has two rates", state.name),
                           .notes = {{rate_spans_[number], "the other is here"}}});
      }
    });
  }

  static bool mentions_rate(Expr e) {
    return std::ranges::contains(symbolic::post_order(std::span(&e, 1)), Op::rate, &Expr::op);
  }

  void add_constraints(const Statement& statement) {
    const Expression& left = statement.target;
    const Span span = left.span.through(statement.value.span);
    expander.for_each_instance(statement, {}, [&](const Scope& instance) {
      const std::array sides{expander.expand(statement.value, instance), expander.expand(left, instance)};
      for (const Expr residual : apply_each(Op::subtract, sides, span).items)
        model.constraints.push_back({span, residual});
    });
  }

  void add_event(const syntax::Event& written, const Scope& scope) {
    Event event{.name = name_of(written, scope),
                .index = turn_of(scope),
                .span = written.span,
                .stops = written.stops,
                .rests = written.rests};
    const std::vector<Expression>& arguments = written.arguments;
    if (written.trigger == syntax::Trigger::at) {
      for (const Expression& times : arguments) event.times.append_range(expander.expand(times, scope).items);
      if (event.times.empty()) fail(written.span, "this event has no times");
    } else if (written.trigger == syntax::Trigger::every) {
      event.period = expander.scalar(arguments[0], scope);
      if (event.period.constant() && !(*event.period.constant() > 0))
        fail(arguments[0].span, "the period must be greater than 0");
      if (arguments.size() > 1) event.from = expander.scalar(arguments[1], scope);
    } else {
      event.condition = as_condition(expander.scalar(arguments[0], scope));
      event.initially = written.trigger == syntax::Trigger::when_initially;
    }
    if (written.delay) event.delay = expander.scalar(*written.delay, scope);
    if (event.delay && event.delay.constant() && !(*event.delay.constant() >= 0))
      fail(written.delay->span, "a delay must be 0 or more");
    if (event.delay && event.rests) fail(written.delay->span, "an event with `rest` cannot have a delay");
    if (written.priority) event.priority = expander.scalar(*written.priority, scope);
    event.is_cancellable = written.is_cancellable;
    const Scope body = add_event_locals(event, written, scope, expander);
    std::set<size_t> assigned;
    for (const Statement& assignment : written.assignments) {
      require_state(assignment.target, body, "an event cannot assign it");
      for_each_state(assignment, body, [&](size_t state, Expr value) {
        if (!assigned.insert(state).second)
          fail(assignment.target.span, fmt::format("this event assigns `{}` twice", model.states[state].name),
               "all its assignments happen at once");
        event.assignments.push_back({state, value});
      });
    }
    model.events.push_back(std::move(event));
  }

  static Index turn_of(const Scope& scope) {
    Index index;
    for (const auto& [name, value] : scope.locals)
      index.push_back(static_cast<std::int64_t>(*value.at(0).constant()));
    return index;
  }

  // The events of a loop are named like the elements of an array.
  std::string name_of(const syntax::Event& event, const Scope& scope) {
    if (!event.name) return "";
    const auto [entry, is_new] =
        event_names_.emplace(element_name(event.name->name, turn_of(scope)), event.name->span);
    if (!is_new)
      throw SourceError({.span = event.name->span,
                         .message = fmt::format("two events are called `{}`", entry->first),
                         .notes = {{entry->second, "the other is here"}}});
    return entry->first;
  }

  ExprMap<size_t> state_numbers_;
  std::vector<Span> rate_spans_;
  std::map<std::string, Span> event_names_;
};

}  // namespace

Expr as_condition(Expr e) { return apply(Op::logical_not, apply(Op::logical_not, e)); }

void add_variables(const Assembly& assembly) {
  ankerl::unordered_dense::set<std::string> taken;
  for (const Variable& variable : assembly.names.variables()) {
    if (assembly.names.is_in_library(variable.span())) continue;
    assembly.diagnostics.attempt([&] {
      check_not_a_size(variable, assembly.expander);
      for (const Element& element : assembly.expander.elements(variable)) {
        if (variable.role == Role::constant) check_constant(element);
        if (variable.role == Role::constant && element.array.name.empty())
          assembly.model.constants.emplace_back(element.name, *element.value.constant());
        if (!taken.insert(element.name).second)
          fail(element.span, fmt::format("`{}` is both a name and an element of an array", element.name));
        add_element(assembly.model, variable, element);
      }
    });
  }
}

void add_dynamics(const Assembly& assembly) {
  Dynamics dynamics(assembly);
  for (const syntax::File& file : assembly.names.files()) {
    for (const Statement& statement : file.statements)
      assembly.diagnostics.attempt([&] { dynamics.add(statement); });
    for (const syntax::Event& event : file.events) assembly.diagnostics.attempt([&] { dynamics.add(event); });
  }
  assembly.diagnostics.throw_if_any();
  lower_second_derivatives(assembly.model);
  dynamics.settle_missing_rates();
}

}  // namespace odec::model
