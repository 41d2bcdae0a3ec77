// Operators, conditionals and calls.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "compiler/model/delays.h"
#include "compiler/model/expander.h"
#include "compiler/symbolic/traverse.h"

namespace odec::model {
namespace {

using symbolic::max_operations;
using symbolic::Op;
using syntax::Expression;
using syntax::Kind;
using syntax::Operator;

constexpr size_t max_steps = 20'000'000;

Op op_of(Operator op) {
  // In the order of `Operator`.
  static constexpr Op ops[] = {Op::add,        Op::subtract, Op::multiply,    Op::divide,     Op::modulo,
                               Op::power,      Op::dot,      Op::logical_and, Op::logical_or, Op::less,
                               Op::less_equal, Op::less,     Op::less_equal,  Op::equal,      Op::not_equal};
  return ops[std::to_underlying(op)];
}

// Puts values of one shape in a row, along a new first dimension.
Value stack(const std::vector<Value>& rows, const Span& span) {
  Value result{counted_from_one(rows.size())};
  if (rows.empty()) return result;
  result.shape.ranges.append_range(rows.front().shape.ranges);
  check_size(result.shape, span);
  for (const Value& row : rows) {
    check_same_size(row, rows.front().shape, span);
    result.items.append_range(row.items);
  }
  return result;
}

void check_not_recursive(const syntax::Function& function, const Scope& scope) {
  std::vector<std::string> members;
  for (const Scope* frame = &scope; frame->function; frame = frame->caller) {
    members.push_back(frame->function->name.name);
    if (frame->function == &function) fail_on_cycle(function.name.span, {members.rbegin(), members.rend()});
  }
}

}  // namespace

void Expander::charge(size_t steps, const Span& span) {
  steps_ += steps;
  if (steps_ <= max_steps && graph_.size() <= max_operations) return;
  throw UserError(render(
      {span, steps_ > max_steps
                 ? fmt::format("expanding the model takes more than the limit of {} steps", max_steps)
                 : fmt::format("the model has more than the limit of {} operations", max_operations)}));
}

Value Expander::expand(const Expression& e, const Scope& scope) {
  Value value = expand_lazily(e, scope);
  if (value.formula) value = value.with_items();
  for (Expr& item : value.items) item = without_arrays(item);
  return value;
}

Value Expander::expand_lazily(const Expression& e, const Scope& scope) {
  const LazyEvaluator::Level level(evaluator_, e.span);
  charge(1, e.span);
  switch (e.kind) {
    case Kind::number: return Value::of(graph_.constant(e.number));
    case Kind::name:
    case Kind::index: return reference(e, scope);
    case Kind::call:
    case Kind::library_call: return call(e, scope);
    case Kind::list:
    case Kind::comprehension: return list(e, scope);
    case Kind::prime:
      refuse_in_loop(scope, e.span);
      return apply(Op::rate, {expand(e.operands[0], scope)}, e.span);
    case Kind::delayed:
      refuse_in_loop(scope, e.span);
      return delayed(expand(e.operands[0], scope), expand(e.operands[1], scope), time_, e);
    case Kind::negate: return apply(Op::negate, {expand_lazily(e.operands[0], scope)}, e.span);
    case Kind::logical_not: return apply(Op::logical_not, {expand_lazily(e.operands[0], scope)}, e.span);
    case Kind::chain: return written_out(chain(e, scope), e.span);
    case Kind::comparison: return comparison(e, scope);
    case Kind::conditional: return conditional(e, scope);
    default: internal_error("an expression without a value passed the check of names");
  }
}

Expr Expander::scalar(const Expression& e, const Scope& scope) {
  const Value value = expand(e, scope);
  check_same_size(value, {}, e.span);
  return value.at(0);
}

double Expander::constant(const Expression& e, const Scope& scope) {
  const Expr value = scalar(e, scope);
  if (value.constant()) return *value.constant();
  if (value.length() > 0) refuse_in_loop(scope, e.span);
  const std::vector<Expr> nodes = symbolic::post_order(std::span(&value, 1));
  const auto symbol = std::ranges::find(nodes, Op::symbol, &Expr::op);
  fail(e.span, "this must be known at compile time",
       symbol == nodes.end() ? "it depends on a large matrix"
                             : fmt::format("it depends on `{}`, which is not a `const`", symbol->name()));
}

std::int64_t Expander::integer(const Expression& e, const Scope& scope) {
  const double value = constant(e, scope);
  if (value != std::floor(value)) fail(e.span, fmt::format("expected a whole number, found {}", value));
  if (std::abs(value) > 0x1p53) fail(e.span, fmt::format("{} is too large to count to", value));
  return static_cast<std::int64_t>(value);
}

Value Expander::apply(Op op, std::initializer_list<Value> operands, const Span& span) {
  const auto charge_for = [&](Expr e) { charge(1 + e.length() / elements_per_step, span); };
  if (const Shape shape = common_shape(operands, span);
      stays_array(shape.size()) && info(op).evaluate &&
      std::ranges::none_of(operands, &Value::has_arrays_as_items)) {
    std::vector<Expr> arrays(operands.size());
    std::ranges::transform(operands, arrays.begin(), &Value::as_array);
    const Expr formula = graph_.apply(op, arrays);
    charge_for(formula);
    return {shape, {}, formula};
  }
  Value result = apply_each(op, operands, span);
  for (Expr& item : result.items) {
    // A switch is searched for by itself, and must not cost a whole array.
    if (!is_smooth(op)) item = without_arrays(item);
    charge_for(item);
  }
  return result;
}

Value Expander::operate(Operator op, const Value& left, const Value& right, const Span& span) {
  const bool is_mirrored = op == Operator::greater || op == Operator::greater_equal;
  return apply(op_of(op), {is_mirrored ? right : left, is_mirrored ? left : right}, span);
}

Operand Expander::operate_on_arrays(Operator op, Operand left, Operand right, const Span& span) {
  if (op == Operator::matrix_multiply) {
    for (Operand* side : {&left, &right})
      if (auto* value = std::get_if<Value>(side)) *value = value->with_items();
    if (choices_.writes_all_out)
      left = written_out(std::move(left), span), right = written_out(std::move(right), span);
    return matrix_product(graph_, std::move(left), std::move(right), !choices_.writes_all_out, span,
                          [&](size_t steps) { charge(steps, span); });
  }
  if (std::holds_alternative<LargeMatrix>(left) || std::holds_alternative<LargeMatrix>(right))
    if (std::optional<Operand> large = combine_large(op_of(op), left, right, span)) return *std::move(large);
  return operate(op, written_out(std::move(left), span), written_out(std::move(right), span), span);
}

Operand Expander::chain(const Expression& e, const Scope& scope) {
  Operand result = operand(e.operands[0], scope);
  for (size_t i = 0; i < e.operators.size(); ++i) {
    const Operator op = e.operators[i];
    // As with `if`, what a known condition rules out may index out of range.
    const Value* value = std::get_if<Value>(&result);
    const bool is_settled = value && ((op == Operator::logical_and && known_truth(*value) == false) ||
                                      (op == Operator::logical_or && known_truth(*value) == true));
    const Expression& next = e.operands[i + 1];
    Operand right = is_settled ? result : operand(next, scope);
    if (op == Operator::matrix_multiply || std::holds_alternative<LargeMatrix>(result) ||
        std::holds_alternative<LargeMatrix>(right))
      refuse_in_loop(scope, next.span);
    result = operate_on_arrays(op, std::move(result), std::move(right), next.span);
  }
  return result;
}

Value Expander::comparison(const Expression& e, const Scope& scope) {
  Value result = Value::of(graph_.constant(1));
  Value left = expand_lazily(e.operands[0], scope);
  for (size_t i = 0; i < e.operators.size(); ++i) {
    const Expression& next = e.operands[i + 1];
    Value right = expand_lazily(next, scope);
    result = apply(Op::logical_and, {result, operate(e.operators[i], left, right, next.span)}, next.span);
    left = std::move(right);
  }
  return result;
}

Value Expander::conditional(const Expression& e, const Scope& scope) {
  std::vector<std::pair<Value, Value>> open_cases;
  const Expression* last = &e.operands.back();
  for (size_t i = 0; i + 1 < e.operands.size(); i += 2) {
    Value condition = expand_lazily(e.operands[i], scope);
    const std::optional<bool> holds = known_truth(condition);
    if (holds == true) {
      last = &e.operands[i + 1];
      break;
    }
    if (!holds) open_cases.emplace_back(std::move(condition), expand_lazily(e.operands[i + 1], scope));
  }
  Value result = expand_lazily(*last, scope);
  for (const auto& [condition, value] : open_cases | std::views::reverse)
    result = apply(Op::select, {condition, value, result}, e.span);
  return result;
}

Value Expander::list(const Expression& e, const Scope& scope) {
  std::vector<Value> rows;
  if (e.kind == Kind::comprehension)
    for_each_turn(std::span(e.operands).subspan(1), scope, [&](const Scope& turn) {
      rows.push_back(expand_lazily(e.operands[0], turn).with_items());
    });
  else
    for (const Expression& item : e.operands) rows.push_back(expand_lazily(item, scope).with_items());
  return stack(rows, e.span);
}

Value Expander::call(const Expression& e, const Scope& scope) {
  if (const syntax::Function* function = names_.find_function(e)) return call(*function, e, scope);
  if (is_reduction(e.name)) return reduce(e, scope);
  if (names_.is_array_function(e)) return e.name == "size" ? size(e, scope) : written_out(load(e), e.span);
  if (!symbolic::find_function(e.name)) {
    refuse_in_loop(scope, e.span);
    return delayed(expand(syntax::make_name(e.span, e.name), scope), expand(e.operands[0], scope), time_, e);
  }
  const Op op = *symbolic::find_function(e.name);
  const Value first = expand_lazily(e.operands[0], scope);
  return e.operands.size() == 1 ? apply(op, {first}, e.span)
                                : apply(op, {first, expand_lazily(e.operands[1], scope)}, e.span);
}

Value Expander::call(const syntax::Function& function, const Expression& e, const Scope& scope) {
  check_not_recursive(function, scope);
  Scope body{.function = &function, .caller = &scope};
  for (size_t i = 0; i < e.operands.size(); ++i)
    body.locals.emplace_back(function.parameters[i].name, expand_lazily(e.operands[i], scope));
  try {
    return expand_lazily(function.body, body);
  } catch (const SourceError& error) {
    if (!names_.is_in_library(error.diagnostic().span)) throw;
    fail(e.span, error.diagnostic().message, error.diagnostic().help);
  }
}

Value Expander::reduce(const Expression& e, const Scope& scope) {
  if (scope.locals.empty() || e.operands.size() > 1) return reduce_anew(e, scope);
  bool mentions_local = false;
  for_each_node(e, [&](const Expression& part) { mentions_local = mentions_local || scope.find(part.name); });
  if (!mentions_local) {
    const Place place{&e, e.span.source};
    if (!reductions_.contains(place)) reductions_.emplace(place, reduce_anew(e, scope));
    return reductions_.at(place);
  }
  const Expression& terms = e.operands.front();
  if (terms.kind != Kind::comprehension) return reduce_anew(e, scope);
  if (scope.is_in_loop()) {
    // A long sum may be a matrix product.
    size_t count = 0;
    Scope inner = scope;
    bind(std::span(terms.operands).subspan(1), inner, [&](const Scope&) {
      if (++count == SeparableSum::least_terms) refuse_in_loop(scope, e.span);
    });
  } else if (const Expr sum = e.name == "sum" ? separable_sum(terms, scope) : Expr{}) {
    return Value::of(sum);
  }
  return reduce_anew(e, scope);
}

Value Expander::reduce_anew(const Expression& e, const Scope& scope) {
  const auto [op, neutral] = e.name == "sum"    ? std::pair(Op::add, 0.0)
                             : e.name == "prod" ? std::pair(Op::multiply, 1.0)
                             : e.name == "min"  ? std::pair(Op::min, HUGE_VAL)
                                                : std::pair(Op::max, -HUGE_VAL);
  const Value nothing = Value::of(graph_.constant(neutral));
  std::optional<Value> result;
  const auto add = [&](const Value& term) { result = result ? apply(op, {*result, term}, e.span) : term; };

  const Expression& first = e.operands.front();
  if (e.operands.size() > 1) {
    for (const Expression& operand : e.operands) add(expand_lazily(operand, scope));
  } else if (first.kind == Kind::comprehension) {
    // Here the loop's condition may also be left to run time.
    const Expression& filter = first.operands.back();
    Scope inner = scope;
    bind(std::span(first.operands).subspan(1), inner, [&](const Scope& turn) {
      const Value condition =
          Value::of(filter.kind == Kind::binding ? graph_.constant(1) : scalar(filter, turn));
      if (known_truth(condition) != false)
        add(apply(Op::select, {condition, expand_lazily(first.operands[0], turn), nothing}, e.span));
    });
  } else {
    const Value array = expand_lazily(first, scope).with_items();
    for (const Expr item : array.items) add(Value::of(item));
  }
  return result.value_or(nothing);
}

}  // namespace odec::model
