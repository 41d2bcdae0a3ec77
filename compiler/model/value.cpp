#include "compiler/model/value.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/support/diagnostics.h"
#include "compiler/support/labels.h"

namespace odec::model {

std::string describe(const Shape& shape) { return describe_shape(shape.extents()); }

size_t Shape::size() const {
  size_t product = 1;
  for (const Range& range : ranges) product *= range.size();
  return product;
}

std::vector<std::int64_t> Shape::extents() const {
  std::vector<std::int64_t> sizes(ranges.size());
  std::ranges::transform(ranges, sizes.begin(), &Range::size);
  return sizes;
}

Index Shape::index_at(size_t offset) const {
  Index index(ranges.size());
  for (size_t d = ranges.size(); d-- > 0; offset /= ranges[d].size())
    index[d] = ranges[d].first + static_cast<std::int64_t>(offset % ranges[d].size());
  return index;
}

size_t Shape::offset_of(const Index& index) const {
  size_t offset = 0;
  for (size_t d = 0; d < ranges.size(); ++d)
    offset = offset * ranges[d].size() + (index[d] - ranges[d].first);
  return offset;
}

void check_size(const Shape& shape, const Span& span) {
  double size = 1;
  for (const Range& range : shape.ranges) size *= range.size();
  if (size > max_array_size)
    fail(span, fmt::format("this makes {:.0f} elements, more than the limit of {}", size, max_array_size));
}

std::string element_name(std::string_view name, const Index& index) {
  if (index.empty()) return std::string(name);
  const size_t primes = name.find_last_not_of('\'') + 1;
  return fmt::format("{}[{}]{}", name.substr(0, primes), fmt::join(index, ","), name.substr(primes));
}

void check_same_size(const Value& value, const Shape& shape, const Span& span) {
  if (!std::ranges::equal(value.shape.ranges, shape.ranges, {}, &Range::size, &Range::size))
    fail(span, fmt::format("expected {}, found {}", describe(shape), describe(value.shape)));
}

void check_fit(const Value& value, const Shape& shape, const Span& span) {
  if (!value.shape.is_scalar()) check_same_size(value, shape, span);
}

Value Value::with_items() const {
  if (!formula) return *this;
  Value spread{shape};
  for (size_t offset = 0; offset < shape.size(); ++offset) spread.items.push_back(at(offset));
  return spread;
}

Shape common_shape(std::span<const Value> operands, const Span& span) {
  Shape shape;
  for (const Value& operand : operands) {
    if (shape.is_scalar()) shape = operand.shape;
    check_fit(operand, shape, span);
  }
  return shape;
}

Value apply_each(symbolic::Op op, std::span<const Value> operands, const Span& span) {
  Value result{common_shape(operands, span)};
  result.items.resize(result.shape.size());
  for (size_t offset = 0; offset < result.items.size(); ++offset) {
    std::array<symbolic::Expr, 3> scalars;
    std::ranges::transform(operands, scalars.begin(),
                           [&](const Value& operand) { return operand.at(offset); });
    result.items[offset] = scalars[0].graph().apply(op, std::span(scalars).first(operands.size()));
  }
  return result;
}

}  // namespace odec::model
