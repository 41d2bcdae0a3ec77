// The value of an expression in a model: a scalar, or an array of scalars.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "compiler/support/source.h"
#include "compiler/symbolic/arrays.h"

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

inline Shape counted_from_one(size_t size) { return {{{1, static_cast<std::int64_t>(size)}}}; }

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
  symbolic::Expr formula;  // of a long array, in place of the items; only Expander::expand_lazily gives one

  static Value of(symbolic::Expr scalar) { return {{}, {scalar}}; }
  // A scalar is the same at every offset.
  symbolic::Expr at(size_t offset) const {
    return formula ? element_of(formula, offset) : items[shape.is_scalar() ? 0 : offset];
  }
  // It has at least one element.
  symbolic::Expr as_array() const { return formula ? formula : join_elements(items); }
  // As in a loop, where each item stands for all turns.
  bool has_arrays_as_items() const { return std::ranges::any_of(items, &symbolic::Expr::length); }
  Value with_items() const;
};

// Throws SourceError unless `value` has as many items along each dimension as `shape`.
void check_same_size(const Value& value, const Shape& shape, const Span& span);

// The same, but a scalar fits every shape.
void check_fit(const Value& value, const Shape& shape, const Span& span);

// That of the first array. Throws SourceError unless the others fit it.
Shape common_shape(std::span<const Value> operands, const Span& span);

// Applies `op` element by element. An array result has the ranges of the first array.
Value apply_each(symbolic::Op op, std::span<const Value> operands, const Span& span);

}  // namespace odec::model
