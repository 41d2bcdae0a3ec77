// Arrays from files, large matrices, and the sums that are products with them.
#include <fmt/format.h>

#include <algorithm>

#include "compiler/model/expander.h"
#include "runtime/tables/array_file.h"

namespace odec::model {
namespace {

using syntax::Expression;
using syntax::Kind;
using syntax::Role;

bool is_loop_over_range(const Expression& subscript) {
  return subscript.kind == Kind::binding || subscript.kind == Kind::range;
}

// In place of its text, which a manifest could not hold.
std::string digest(const NumberArray& array) {
  const std::string_view bytes(reinterpret_cast<const char*>(array.values.data()),
                               std::span(array.values).size_bytes());
  return fmt::format("{} numbers with the hash {:016x}", array.values.size(),
                     std::hash<std::string_view>{}(bytes));
}

}  // namespace

bool Scope::has_symbolic_indices() const {
  return are_indices_symbols || (caller && caller->has_symbolic_indices());
}

Operand Expander::load(const Expression& e) {
  const Expression& name = e.operands.front();
  const std::filesystem::path path = path_beside(name.span, name.name);
  if (const auto known = loaded_.find(path); known != loaded_.end()) return known->second;
  // Opening a pipe could wait for ever.
  if (std::error_code unreadable; is_other(status(path, unreadable)))
    fail(name.span, path.string() + " is not a plain file");
  NumberArray array;
  try {
    array = read_array(path);
  } catch (const UserError& error) {
    fail(name.span, error.what());
  }
  data_files_.push_back(std::make_shared<Source>(path.string(), digest(array)));
  Shape shape;
  for (const std::int64_t extent : array.shape) shape.ranges.push_back({1, extent});
  return loaded_[path] = array_of(graph_, shape, std::move(array.values), e.span);
}

Value Expander::size(const Expression& e, const Scope& scope) {
  const Expression& array = e.operands[0];
  const Variable* variable = array.kind == Kind::name && !scope.find(array.name)
                                 ? names_.find_variable(array.name, array.span)
                                 : nullptr;
  // A variable's values are not needed, and may well depend on its size.
  const Shape shape = variable ? layout(*variable).shape : shape_of(operand(array, scope));
  if (e.operands.size() == 1) {
    if (shape.ranges.size() > 1)
      fail(e.span, "say along which dimension",
           fmt::format("write `size({}, 1)` for the rows", array.span.text()));
    return Value::of(graph_.constant(static_cast<double>(shape.size())));
  }
  const std::int64_t dimension = integer(e.operands[1], scope);
  if (dimension < 1 || dimension > std::ssize(shape.ranges))
    fail(e.operands[1].span, fmt::format("{} has no dimension {}", describe(shape), dimension),
         "dimensions count from 1");
  return Value::of(graph_.constant(static_cast<double>(shape.ranges[dimension - 1].size())));
}

Operand Expander::operand(const Expression& e, const Scope& scope) {
  const LazyEvaluator::Level level(evaluator_, e.span);
  if (e.kind == Kind::chain) return chain(e, scope);
  if (e.kind == Kind::call && e.name == "load" && names_.is_array_function(e)) return load(e);
  if (e.kind == Kind::negate) {
    Operand inner = operand(e.operands[0], scope);
    if (std::holds_alternative<Value>(inner))
      return apply(symbolic::Op::negate, {std::get<Value>(inner)}, e.span);
    return *combine_large(symbolic::Op::multiply, inner, Value::of(graph_.constant(-1)), e.span);
  }
  if (e.kind == Kind::name && !scope.find(e.name))
    if (const Variable* variable = names_.find_variable(e.name, e.span); variable && layout(*variable).matrix)
      return *layout(*variable).matrix;
  return expand_lazily(e, scope);
}

std::optional<Value> Expander::symbolic_element(const Expression& e, const Variable& variable,
                                                const Scope& scope) {
  if (std::ranges::any_of(e.operands, is_loop_over_range)) return std::nullopt;
  std::vector<Expr> subscripts;
  for (const Expression& subscript : e.operands) subscripts.push_back(scalar(subscript, scope));
  const VariableLayout& whole = layout(variable);
  // All elements are worked out here, which must not make a cycle of what is none.
  if (std::ranges::all_of(subscripts, [](Expr s) { return s.constant().has_value(); }) ||
      subscripts.size() != whole.shape.ranges.size() || names_.is_recursive(variable))
    return std::nullopt;

  const Expr symbol = graph_.symbol(variable.name);
  if (whole.matrix) {
    accesses_[symbol] = {LargeMatrix{whole.shape, whole.matrix->numbers, graph_.constant(1)}, subscripts};
    return Value::of(whole.matrix->factor * symbol);
  }
  Value array{whole.shape};
  for (const Slot& slot : whole.slots)
    array.items.push_back(slot.symbol || !slot.block ? slot.symbol : value_of(slot));
  accesses_[symbol] = {std::move(array), subscripts};
  return Value::of(symbol);
}

std::optional<LoopBody> Expander::loop_body(Scope scope, const Expression& binding,
                                            const std::function<Expr(const Scope&)>& body) {
  std::vector<Expr> outer;
  for (auto& [name, value] : scope.locals)
    value = Value::of(outer.emplace_back(graph_.symbol(std::string(name))));
  scope.are_indices_symbols = true;
  const size_t pending = evaluator_.pending();
  try {
    const Range values = range(binding, scope);
    const Expr inner = graph_.symbol(binding.name);
    scope.locals.emplace_back(binding.name, Value::of(inner));
    return LoopBody(body(scope), std::move(outer), inner, values, accesses_);
  } catch (const SourceError&) {
    // It needs the values of its indices, or is wrong; the turns will tell. Another variable's error stands.
    if (evaluator_.pending() != pending) throw;
    return std::nullopt;
  }
}

Expr Expander::separable_sum(const Expression& comprehension, const Scope& scope) {
  const std::span<const Expression> clauses = std::span(comprehension.operands).subspan(1);
  const bool has_filter = clauses.back().kind != Kind::binding;
  if (choices_.writes_all_out || scope.locals.empty() || clauses.size() != (has_filter ? 2 : 1)) return {};
  std::vector<double> outer;
  for (const auto& [name, value] : scope.locals) {
    if (!value.shape.is_scalar() || !value.at(0).constant()) return {};
    outer.push_back(*value.at(0).constant());
  }
  if (range(clauses[0], scope).size() < SeparableSum::least_terms) return {};

  const Place place{&comprehension, comprehension.span.source};
  if (!sums_.contains(place)) {
    std::optional<LoopBody> body = loop_body(scope, clauses[0], [&](const Scope& turn) {
      const Expr term = scalar(comprehension.operands[0], turn);
      return has_filter
                 ? symbolic::apply(symbolic::Op::select, scalar(clauses[1], turn), term, graph_.constant(0))
                 : term;
    });
    sums_.emplace(place, body ? SeparableSum::of(*std::move(body)) : std::nullopt);
  }
  std::optional<SeparableSum>& sum = sums_.at(place);
  return sum ? sum->at(outer) : Expr{};
}

std::optional<Operand> Expander::tabulate(const syntax::Statement& piece, const Shape& shape) {
  const std::vector<Expression>& subscripts = piece.target.operands;
  Scope rows;
  rows.locals.emplace_back(subscripts[0].name, Value());
  const auto body =
      loop_body(rows, subscripts[1], [&](const Scope& turn) { return scalar(piece.value, turn); });
  if (!body || !body->is_usable()) return std::nullopt;

  // Factors that only a run knows stay outside the numbers.
  Expr formula = body->root(), factor = graph_.constant(1);
  const auto is_plain = [&](Expr e) {
    return !body->dependence(e).on_inner && !body->dependence(e).on_outer;
  };
  while (!body->dependence(formula).is_numeric) {
    const symbolic::Op op = formula.op();
    if (op != symbolic::Op::multiply && op != symbolic::Op::divide) return std::nullopt;
    const int plain = op == symbolic::Op::multiply && is_plain(formula[0]) ? 0 : 1;
    if (!is_plain(formula[plain])) return std::nullopt;
    factor = symbolic::apply(op, factor, formula[plain]);
    formula = formula[1 - plain];
  }

  std::vector<double> numbers;
  numbers.reserve(shape.size());
  for (std::int64_t i = shape.ranges[0].first; i <= shape.ranges[0].last; ++i) {
    const auto row = body->tabulate(formula, std::array{static_cast<double>(i)});
    if (!row) return std::nullopt;
    numbers.append_range(*row);
  }
  Operand array = array_of(graph_, shape, std::move(numbers), piece.target.span);
  if (auto* large = std::get_if<LargeMatrix>(&array)) large->factor = factor;
  return array;
}

std::optional<Operand> Expander::large_matrix_of(const syntax::Statement& piece) {
  const std::vector<Expression>& subscripts = piece.target.operands;
  if (piece.target.kind == Kind::name)
    return as_large_if_possible(operand(piece.value, {}), piece.value.span);
  if (subscripts.size() != 2 || !std::ranges::all_of(subscripts, is_loop_over_range)) return std::nullopt;
  bool is_rectangle = true;
  for (const Expression& bound : subscripts[1].operands)
    for_each_node(bound, [&](const Expression& e) {
      is_rectangle = is_rectangle && (e.name.empty() || e.name != subscripts[0].name);
    });
  if (!is_rectangle) return std::nullopt;
  const Shape shape{{range(subscripts[0], {}), range(subscripts[1], {})}};
  if (!is_large_matrix(shape)) return std::nullopt;
  if (shape.size() > max_matrix_entries)
    fail(piece.target.span,
         fmt::format("this makes {} elements, more than the limit of {}", shape.size(), max_matrix_entries));

  if (!std::ranges::contains(subscripts, Kind::binding, &Expression::kind)) {
    Operand whole = as_large_if_possible(operand(piece.value, {}), piece.value.span);
    if (auto* large = std::get_if<LargeMatrix>(&whole)) {
      check_same_size({large->shape}, shape, piece.value.span);
      large->shape = shape;
      return whole;
    }
  }
  return tabulate(piece, shape);
}

bool Expander::lay_out_large_matrix(const Variable& variable, VariableLayout& layout) {
  const bool is_parameter = variable.role == Role::parameter;
  const syntax::Statement& piece = *variable.pieces.front();
  if (choices_.writes_all_out ||
      (!is_parameter && variable.role != Role::constant && variable.role != Role::definition) ||
      (is_parameter && choices_.by_element.contains(variable.name)) || variable.pieces.size() > 1 ||
      !piece.loop.empty() || (piece.target.operands.size() == 2 && names_.is_recursive(variable)))
    return false;
  std::optional<Operand> array = large_matrix_of(piece);
  auto* large = array ? std::get_if<LargeMatrix>(&*array) : nullptr;
  if (!large ||
      (variable.role != Role::definition && (!large->factor.is(1) || !large->numbers->name.empty()))) {
    // So that the formula is not expanded a second time.
    if (array && piece.target.kind == Kind::name)
      layout.value = written_out(*std::move(array), piece.value.span);
    return false;
  }
  if (is_parameter) {
    large->numbers =
        std::make_shared<symbolic::Matrix>(variable.name, large->numbers->columns, large->numbers->entries);
    matrix_number(graph_, large->numbers);
  }
  layout.shape = large->shape;
  layout.matrix = *large;
  return true;
}

}  // namespace odec::model
