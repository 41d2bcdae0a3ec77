#include "compiler/model/delays.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/model/dependencies.h"
#include "compiler/symbolic/traverse.h"
#include "compiler/syntax/parse.h"

namespace odec::model {
namespace {

using symbolic::ExprMap;
using symbolic::Op;
using syntax::Role;

void require_signal(const Names& names, const syntax::Expression& target) {
  const Variable* variable = names.find_variable(target.name, target.span);
  const Role role = variable ? variable->role : Role::constant;
  if (role == Role::state || role == Role::unknown || role == Role::input) return;
  fail(target.span, fmt::format("`{}` is {}, so it cannot be given a history", target.name, describe(role)),
       role == Role::definition ? "its past follows from that of the states in it" : "");
}

void require_known_beforehand(const History& history, const Model& model,
                              const symbolic::ExprSet& parameters) {
  for (const Expr node : symbolic::post_order(std::span(&history.value, 1))) {
    const bool is_known = node == model.time || parameters.contains(node);
    if ((node.op() == Op::symbol && !is_known) || node.op() == Op::rate || node.op() == Op::past)
      fail(history.span,
           fmt::format("the history of `{}` depends on {}", history.symbol.name(),
                       node.op() == Op::symbol ? "`" + node.name() + "`"
                       : node.op() == Op::rate ? "a rate"
                                               : "a delayed value"),
           "it can use only parameters, constants and `t`");
  }
}

}  // namespace

bool can_change(const Names& names, const syntax::Expression& e) {
  std::set<const Variable*> seen{nullptr};
  std::vector<const Variable*> pending;
  const auto reach = [&](const syntax::Expression& name) {
    const Variable* variable = names.find_variable(name.name, name.span);
    if (seen.insert(variable).second) pending.push_back(variable);
  };
  bool changes = false;
  for (reach(e); !pending.empty() && !changes;) {
    const Variable& variable = *pending.back();
    pending.pop_back();
    changes = variable.role != Role::parameter && variable.role != Role::constant &&
              variable.role != Role::definition;
    if (variable.role != Role::definition) continue;
    for (const syntax::Statement* piece : variable.pieces)
      for_each_node(piece->value, [&](const syntax::Expression& node) {
        // The body of a function may read anything.
        changes =
            changes || node.name == "t" || (node.kind == syntax::Kind::call && names.find_function(node));
        reach(node);
      });
  }
  return changes;
}

bool can_change(const Model& model, Expr e) {
  symbolic::ExprSet changing{model.time};
  for (const State& state : model.states) changing.insert(state.symbol);
  for (const Input& input : model.inputs) changing.insert(input.symbol);
  return symbolic::dependents(std::span(&e, 1), changing).contains(e);
}

bool is_built_in_function(const std::string& name) {
  static const Names prelude({.source = syntax::decode({"", ""})});
  const syntax::Expression call = syntax::make_node(syntax::Kind::call, {}, {}, name);
  return prelude.find_function(call) || prelude.is_array_function(call) || is_reduction(name) ||
         symbolic::find_function(name);
}

Value delayed(const Value& subject, const Value& then, Expr time, const syntax::Expression& e) {
  // Otherwise x(1 - x), with its `*` left out, would be a model too.
  const symbolic::ExprSet with_time = symbolic::dependents(then.items, {time});
  if (!std::ranges::all_of(then.items, [&](Expr item) { return with_time.contains(item); })) {
    const std::string_view written = e.kind == syntax::Kind::call ? e.name : e.operands.front().span.text();
    fail(e.span, fmt::format("the time of a delayed `{}` must depend on `t`", written),
         fmt::format("for a delay, write `{0}(t - tau)`; to multiply, `{0}*(…)`", written));
  }
  const Expr zero = time.graph().constant(0);
  Value result = apply_each(Op::past, std::array{subject, then, Value::of(zero)}, e.span);
  for (Expr& item : result.items) {
    const Expr now = item[0];
    if (now.constant()) item = now;
    // The slope of the past, which before the start is that of the history.
    if (now.op() == Op::rate && now[0].op() == Op::symbol) item = apply(Op::past, now[0], item[1], zero + 1);
  }
  return result;
}

void add_histories(const Assembly& assembly) {
  symbolic::ExprSet parameters;
  for (const Parameter& parameter : assembly.model.parameters) parameters.insert(parameter.symbol);
  ExprMap<Span> given;
  const auto add = [&](const syntax::Statement& statement, const Scope& scope) {
    const Value target = assembly.expander.expand(statement.target, scope);
    const Value value = assembly.expander.expand(statement.value, scope);
    check_fit(value, target.shape, statement.value.span);
    for (size_t i = 0; i < target.items.size(); ++i) {
      const History history{target.items[i], statement.target.span, value.at(i)};
      if (history.symbol.op() != Op::symbol) fail(history.span, "only a state or an input has a history");
      if (const auto [other, is_new] = given.emplace(history.symbol, history.span); !is_new)
        throw SourceError({.span = history.span,
                           .message = fmt::format("`{}` has two histories", history.symbol.name()),
                           .notes = {{other->second, "the other is here"}}});
      require_known_beforehand(history, assembly.model, parameters);
      assembly.model.histories.push_back(history);
    }
  };
  for (const syntax::File& file : assembly.names.files())
    for (const syntax::Statement& statement : file.statements)
      if (statement.role == Role::history)
        assembly.diagnostics.attempt([&] {
          require_signal(assembly.names, statement.target);
          assembly.expander.for_each_instance(statement, {},
                                              [&](const Scope& scope) { add(statement, scope); });
        });
}

bool has_delays(const Model& model) {
  return std::ranges::contains(symbolic::post_order(expressions_of(model)), Op::past, &Expr::op);
}

}  // namespace odec::model
