#include "compiler/model/large_matrix.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/support/diagnostics.h"

namespace odec::model {
namespace {

using symbolic::Graph;
using symbolic::MatrixRow;
using symbolic::Op;

// A term of a plain sum costs about this many entries of a dense product to run, and far more to compile.
constexpr size_t entries_per_sparse_term = 32;

// One for a single literal, or one for each entry of a matrix that no job can replace.
std::optional<std::span<const double>> fixed_numbers(const Operand& operand, double& single) {
  if (const auto* large = std::get_if<LargeMatrix>(&operand)) {
    if (!large->numbers->name.empty() || !large->factor.is(1)) return std::nullopt;
    return large->numbers->entries;
  }
  const auto& value = std::get<Value>(operand);
  if (!value.shape.is_scalar() || !value.at(0).constant()) return std::nullopt;
  single = *value.at(0).constant();
  return std::span(&single, 1);
}

// Row `row` of a matrix, or with `is_transposed` its column. A vector is its only row.
std::vector<Expr> line_of(const Value& value, size_t row, bool is_transposed) {
  if (value.shape.ranges.size() == 1) return value.items;
  const size_t columns = value.shape.ranges[1].size();
  std::vector<Expr> line(value.shape.ranges[is_transposed ? 0 : 1].size());
  for (size_t k = 0; k < line.size(); ++k)
    line[k] = value.items[is_transposed ? k * columns + row : row * columns + k];
  return line;
}

// A literal 0 leaves out its term.
Expr inner_product(Graph& graph, std::span<const Expr> left, std::span<const Expr> right) {
  Expr sum = graph.constant(0);
  for (size_t k = 0; k < left.size(); ++k)
    if (!left[k].is(0) && !right[k].is(0)) sum = sum + left[k] * right[k];
  return sum;
}

Shape product_shape(const Shape& left, const Shape& right, const Span& span) {
  for (const Shape* shape : {&left, &right})
    if (shape->is_scalar() || shape->ranges.size() > 2)
      fail(span, fmt::format("`@` takes vectors and matrices, not {}", describe(*shape)),
           shape->is_scalar() ? "write `*`" : "");
  if (left.ranges.back().size() != right.ranges.front().size())
    fail(span, fmt::format("{} cannot be multiplied with {}", describe(left), describe(right)),
         "the last size of the one must be the first size of the other");
  Shape shape;
  if (left.ranges.size() == 2) shape.ranges.push_back(left.ranges[0]);
  if (right.ranges.size() == 2) shape.ranges.push_back(right.ranges[1]);
  check_size(shape, span);
  return shape;
}

}  // namespace

Expr LargeMatrix::at(size_t offset) const {
  Graph& graph = factor.graph();
  if (numbers->name.empty()) return factor * numbers->entries[offset];
  return factor * matrix_entry(graph, {matrix_number(graph, numbers), offset / numbers->columns},
                               offset % numbers->columns);
}

const Shape& shape_of(const Operand& operand) {
  return std::visit([](const auto& array) -> const Shape& { return array.shape; }, operand);
}

Operand array_of(Graph& graph, const Shape& shape, std::vector<double> numbers, const Span& span) {
  if (is_large_matrix(shape) && std::ranges::all_of(numbers, [](double x) { return std::isfinite(x); }))
    return LargeMatrix{shape,
                       std::make_shared<symbolic::Matrix>("", shape.ranges[1].size(), std::move(numbers)),
                       graph.constant(1)};
  check_size(shape, span);
  Value value{shape};
  for (const double number : numbers) value.items.push_back(graph.constant(number));
  return value;
}

Operand as_large_if_possible(Operand operand, const Span& span) {
  const auto* value = std::get_if<Value>(&operand);
  if (!value || !is_large_matrix(value->shape)) return operand;
  std::vector<double> numbers;
  for (size_t offset = 0; offset < value->shape.size(); ++offset) {
    const Expr item = value->at(offset);
    if (!item.constant()) return operand;
    numbers.push_back(*item.constant());
  }
  return array_of(value->at(0).graph(), value->shape, std::move(numbers), span);
}

Value written_out(Operand operand, const Span& span) {
  const auto* large = std::get_if<LargeMatrix>(&operand);
  if (!large) return std::get<Value>(std::move(operand));
  check_size(large->shape, span);
  Value value{large->shape};
  for (size_t offset = 0; offset < large->shape.size(); ++offset) value.items.push_back(large->at(offset));
  return value;
}

std::optional<Operand> combine_large(Op op, const Operand& left, const Operand& right, const Span& span) {
  const bool is_left = std::holds_alternative<LargeMatrix>(left);
  const auto& large = std::get<LargeMatrix>(is_left ? left : right);
  const Operand& other = is_left ? right : left;
  if (!shape_of(other).is_scalar()) check_same_size({shape_of(other)}, large.shape, span);

  std::array<double, 2> singles{};
  if (const auto a = fixed_numbers(left, singles[0]), b = fixed_numbers(right, singles[1]); a && b) {
    std::vector<double> numbers(large.shape.size());
    for (size_t i = 0; i < numbers.size(); ++i)
      numbers[i] = info(op).evaluate({(*a)[a->size() == 1 ? 0 : i], (*b)[b->size() == 1 ? 0 : i]});
    return array_of(large.factor.graph(), large.shape, std::move(numbers), span);
  }
  if (!shape_of(other).is_scalar() || (op != Op::multiply && (op != Op::divide || !is_left)))
    return std::nullopt;
  return LargeMatrix{large.shape, large.numbers, apply(op, large.factor, std::get<Value>(other).at(0))};
}

Expr Multiplicand::times(const MatrixRow& row) const {
  if (graph_->matrices[row.matrix]->name.empty()) {
    std::vector<double> entries(elements_.size());
    for (size_t k = 0; k < entries.size(); ++k) entries[k] = default_entry(*graph_, row, k);
    if (const Expr sum = times_if_sparse(entries)) return sum;
  }
  return dot(row, vector_);
}

Expr Multiplicand::times_if_sparse(std::span<const double> row) const {
  const size_t terms = row.size() - std::ranges::count(row, 0.0);
  if (terms * entries_per_sparse_term > row.size()) return {};
  Expr sum = graph_->constant(0);
  for (size_t k = 0; k < row.size(); ++k)
    if (row[k] != 0) sum = sum + row[k] * elements_[k];
  return sum;
}

Value matrix_product(Graph& graph, Operand left, Operand right, bool may_be_large, const Span& span,
                     const std::function<void(size_t)>& charge) {
  Value result{product_shape(shape_of(left), shape_of(right), span)};
  const size_t rows = shape_of(left).ranges.size() == 2 ? shape_of(left).ranges[0].size() : 1,
               columns = shape_of(right).ranges.size() == 2 ? shape_of(right).ranges[1].size() : 1;
  result.items.resize(rows * columns);
  if (may_be_large) left = as_large_if_possible(std::move(left), span);
  const bool is_left = std::holds_alternative<LargeMatrix>(left);
  if (may_be_large && !is_left) right = as_large_if_possible(std::move(right), span);

  const Value small = written_out(is_left ? right : left, span);
  const auto* large = std::get_if<LargeMatrix>(is_left ? &left : &right);
  for (size_t line = 0; line < (is_left ? columns : rows); ++line) {
    const std::vector<Expr> elements = line_of(small, line, is_left);
    const size_t count = is_left ? rows : columns;
    charge(large ? count + elements.size() : count * elements.size());
    const std::optional<Multiplicand> vector =
        large ? std::optional(Multiplicand(graph, elements)) : std::nullopt;
    for (size_t i = 0; i < count; ++i)
      result.items[is_left ? i * columns + line : line * columns + i] =
          large ? large->factor * vector->times({matrix_number(graph, large->numbers), i, !is_left})
                : inner_product(graph, elements, line_of(std::get<Value>(right), i, true));
  }
  return result;
}

}  // namespace odec::model
