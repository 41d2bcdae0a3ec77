// The value of an expression in a model: a scalar, or an array of scalars.
#pragma once

#include <string>
#include <vector>

#include "compiler/support/source.h"
#include "compiler/symbolic/expr.h"

namespace odec::model {

using Index = std::vector<std::int64_t>;

// Includes both ends.
struct Range {
  std::int64_t first;
  std::int64_t last;

  size_t size() const { return last < first ? 0 : last - first + 1; }
  bool contains(std::int64_t i) const { return first <= i && i <= last; }
};

// A range for each dimension, so none for a scalar. The last index varies fastest.
struct Shape {
  std::vector<Range> ranges;

  bool is_scalar() const { return ranges.empty(); }
  size_t size() const;
  std::vector<std::int64_t> extents() const;
  Index index_at(size_t offset) const;
  size_t offset_of(const Index& index) const;
};

// "a single value", or "an array of 3 by 4".
std::string describe(const Shape& shape);

constexpr size_t max_array_size = 1'000'000;

// Throws SourceError past `max_array_size`.
void check_size(const Shape& shape, const Span& span);

// "w[1,2]" or "x[3]'", or the bare name for a scalar.
std::string element_name(std::string_view name, const Index& index);

struct Value {
  Shape shape;
  std::vector<symbolic::Expr> items;

  static Value of(symbolic::Expr scalar) { return {{}, {scalar}}; }
  // A scalar is the same at every offset.
  symbolic::Expr at(size_t offset) const { return items[shape.is_scalar() ? 0 : offset]; }
};

// Throws SourceError unless `value` has as many items along each dimension as `shape`.
void check_same_size(const Value& value, const Shape& shape, const Span& span);

// The same, but a scalar fits every shape.
void check_fit(const Value& value, const Shape& shape, const Span& span);

// Applies `op` element by element. An array result has the ranges of the first array.
Value apply_each(symbolic::Op op, std::span<const Value> operands, const Span& span);

}  // namespace odec::model
