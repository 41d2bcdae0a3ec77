#include "compiler/numerics/vec.h"

#include <algorithm>
#include <cmath>

#include "compiler/numerics/size_rule.h"
#include "compiler/support/errors.h"

namespace odec::numerics {

bool is_rolled(size_t size) { return size > longest_unrolled_vector; }

void each(Builder& builder, size_t size, const std::function<void(Int)>& visit) {
  if (is_rolled(size)) return for_(builder, size, visit);
  for (size_t i = 0; i < size; ++i) visit(int32(builder, i));
}

Vec generate(Builder& builder, Type type, size_t size, const std::function<Real(Int)>& element) {
  if (is_rolled(size)) {
    const Array<Real> array(builder, type, size);
    each(builder, size, [&](Int i) { array.set(i, element(i)); });
    return Vec(array);
  }
  std::vector<Real> elements;
  each(builder, size, [&](Int i) { elements.push_back(element(i)); });
  return {builder, type, std::move(elements)};
}

Vec::Vec(Builder& builder, Type type, std::vector<Real> elements)
    : builder_(&builder), type_(type), elements_(std::move(elements)) {
  if (is_rolled(elements_.size())) array_ = in_memory();
}

Real Vec::operator[](Int index) const {
  if (array_) return (*array_)[index];
  ensure(index.constant().has_value(), "a computed index into an unrolled vector");
  return elements_.at(static_cast<size_t>(*index.constant()));
}

Array<Real> Vec::in_memory() const {
  if (array_) return *array_;
  const Array<Real> array(*builder_, type_, elements_.size());
  for (size_t i = 0; i < elements_.size(); ++i) array.set(i, elements_[i]);
  return array;
}

Vec Vec::map(const std::function<Real(Int)>& element) const {
  return generate(*builder_, type_, size(), element);
}

Vec Vec::only(std::span<const size_t> indices) const {
  if (indices.size() == size() && std::ranges::is_sorted(indices)) return *this;
  const Table<Int> places(*builder_, Type::i32, indices);
  return generate(*builder_, type_, indices.size(), [&](Int i) { return (*this)[places[i]]; });
}

Vec Vec::slice(size_t first, size_t count) const {
  return count == size() ? *this
                         : generate(*builder_, type_, count, [&](Int i) { return (*this)[i + first]; });
}

Bool all_of(const Vec& vector, const std::function<Bool(Int)>& holds) {
  return reduce(vector.size(), boolean(vector.builder(), true),
                [&](Bool so_far, Int i) { return so_far && holds(i); });
}

Bool is_finite(const Vec& vector) {
  return all_of(vector, [&](Int i) { return is_finite(vector[i]); });
}

Real largest_magnitude(const Vec& vector) {
  return reduce(vector.size(), real(vector.builder(), vector.type(), 0),
                [&](Real so_far, Int i) { return max(so_far, abs(vector[i])); });
}

Vec combine(const Vec* base, Real scale, std::span<const double> weights, std::span<const Vec> terms) {
  const Vec& shape = base ? *base : terms.front();
  const auto first = std::ranges::find_if(weights, [](double weight) { return weight != 0; });
  if (first == weights.end()) return base ? *base : shape.map([&](Int) { return real_like(scale, 0); });

  // With the first weight moved into the scale, each term costs one operation, and the oldest are used first.
  const auto lead = static_cast<size_t>(first - weights.begin());
  const Real factor = scale * *first;
  return shape.map([&](Int i) {
    Real sum = terms[lead][i];
    for (size_t j = lead + 1; j < weights.size(); ++j)
      if (weights[j] != 0) sum = fma(weights[j] / *first, terms[j][i], sum);
    return base ? fma(factor, sum, (*base)[i]) : factor * sum;
  });
}

Vec VecVar::get() const {
  const Vec view(array_);
  return is_rolled(view.size()) ? view : view.map([&](Int i) { return view[i]; });
}

void VecVar::set(const Vec& value) const {
  each(array_.builder(), value.size(), [&](Int i) { array_.set(i, value[i]); });
}

}  // namespace odec::numerics
