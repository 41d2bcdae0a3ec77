#include "compiler/numerics/vec.h"

#include <algorithm>
#include <cmath>

#include "compiler/support/errors.h"

namespace odec::numerics {

namespace {

size_t first_nonzero(std::span<const double> weights) {
  return std::ranges::find_if(weights, [](double weight) { return weight != 0; }) - weights.begin();
}

// The weighted sum over its first weight, so that each term costs one operation. The oldest are used first.
Real relative_sum(std::span<const double> weights, std::span<const Vec> terms, Int i) {
  const size_t lead = first_nonzero(weights);
  Real sum = terms[lead][i];
  for (size_t j = lead + 1; j < weights.size(); ++j)
    if (weights[j] != 0) sum = fma(weights[j] / weights[lead], terms[j][i], sum);
  return sum;
}

}  // namespace

void each(Builder& builder, size_t size, const std::function<void(Int)>& visit) {
  if (builder.layout().is_rolled(size)) return independent_for(builder, size, visit);
  for (size_t i = 0; i < size; ++i) visit(int32(builder, i));
}

Vec generate(Builder& builder, Type type, size_t size, const std::function<Real(Int)>& element) {
  if (builder.layout().is_rolled(size)) {
    const LocalArray<Real> array(builder, type, size);
    each(builder, size, [&](Int i) { array.set(i, element(i)); });
    return Vec(array);
  }
  std::vector<Real> elements;
  each(builder, size, [&](Int i) { elements.push_back(element(i)); });
  return {builder, type, std::move(elements)};
}

Real sum_in_parts(size_t size, Real zero, const std::function<Real(Real, Int)>& add) {
  constexpr size_t parts = loop_vector_length;
  Builder& builder = zero.builder();
  const LocalArray<Real> sums(builder, zero.type(), parts);
  independent_for(builder, parts, [&](Int part) {
    Var<Real> sum(zero);
    for_(builder, size / parts, [&](Int round) { sum = add(sum, round * parts + part); });
    sums.set(part, sum);
  });
  Var<Real> total(zero);
  if (size % parts > 0)
    for_(int32(builder, size - size % parts), int32(builder, size), [&](Int i) { total = add(total, i); });
  Real sum = total;
  for (size_t part = 0; part < parts; part += 2) sum = sum + (sums[part] + sums[part + 1]);
  return sum;
}

Vec::Vec(Builder& builder, Type type, std::vector<Real> elements)
    : builder_(&builder), type_(type), size_(elements.size()), elements_(std::move(elements)) {
  if (builder.layout().is_rolled(elements_.size())) array_ = in_memory();
}

Real Vec::operator[](Int index) const {
  if (array_) return (*array_)[index];
  if (element_) return element_(index);
  ensure(index.constant().has_value(), "a computed index into an unrolled vector");
  return elements_.at(static_cast<size_t>(*index.constant()));
}

LocalArray<Real> Vec::in_memory() const {
  if (array_) return *array_;
  const LocalArray<Real> array(*builder_, type_, size_);
  if (element_) each(*builder_, size_, [&](Int i) { array.set(i, element_(i)); });
  for (size_t i = 0; i < elements_.size(); ++i) array.set(i, elements_[i]);
  return array;
}

Vec Vec::map(const std::function<Real(Int)>& element) const {
  return generate(*builder_, type_, size(), element);
}

Vec Vec::only(std::span<const size_t> indices) const {
  if (indices.size() == size() && std::ranges::adjacent_find(indices, std::greater_equal()) == indices.end())
    return *this;
  const ConstantTable<Int> places(*builder_, Type::i32, indices);
  return generate(*builder_, type_, indices.size(), [&](Int i) { return (*this)[places[i]]; });
}

Vec Vec::slice(size_t first, size_t count) const {
  return count == size() ? *this
                         : generate(*builder_, type_, count, [&](Int i) { return (*this)[i + first]; });
}

Vec Vec::view(size_t first, size_t count) const {
  if (count == size()) return *this;
  return {*builder_, type_, count, [whole = *this, first](Int i) { return whole[i + first]; }};
}

Bool all_of(const Vec& vector, const std::function<Bool(Int)>& holds) {
  return reduce(Op::logical_and, vector.size(), boolean(vector.builder(), true),
                [&](Bool so_far, Int i) { return so_far && holds(i); });
}

Bool is_finite(const Vec& vector) {
  return all_of(vector, [&](Int i) { return is_finite(vector[i]); });
}

Real largest_of(const Vec& vector) {
  return reduce(Op::max, vector.size(), real(vector.builder(), vector.type(), 0),
                [&](Real so_far, Int i) { return max(so_far, vector[i]); });
}

Real largest_magnitude(const Vec& vector) {
  return reduce(Op::max, vector.size(), real(vector.builder(), vector.type(), 0),
                [&](Real so_far, Int i) { return max(so_far, abs(vector[i])); });
}

Real dot(const Vec& a, const Vec& b) {
  return reduce(Op::add, a.size(), real(a.builder(), a.type(), 0),
                [&](Real sum, Int i) { return fma(a[i], b[i], sum); });
}

Real mean_square(const Vec& values, const Vec& weights) {
  const Real sum =
      reduce(Op::add, values.size(), real(values.builder(), values.type(), 0), [&](Real so_far, Int i) {
        const Real scaled = values[i] * weights[i];
        return fma(scaled, scaled, so_far);
      });
  return sum * (1.0 / std::max<size_t>(values.size(), 1));
}

Vec combine(const Vec* base, Real scale, std::span<const double> weights, std::span<const Vec> terms) {
  const Vec& shape = base ? *base : terms.front();
  const size_t lead = first_nonzero(weights);
  if (lead == weights.size()) return base ? *base : shape.map([&](Int) { return real_like(scale, 0); });
  const Real factor = scale * weights[lead];
  return shape.map([&](Int i) {
    const Real sum = relative_sum(weights, terms, i);
    return base ? fma(factor, sum, (*base)[i]) : factor * sum;
  });
}

std::vector<Vec> combine_rows(Real scale, std::span<const std::vector<double>> weights,
                              std::span<const Vec> terms) {
  const Vec& shape = terms.front();
  Builder& builder = shape.builder();
  std::vector<VecVar> sums;
  for (size_t row = 0; row < weights.size(); ++row) sums.emplace_back(builder, shape.type(), shape.size());
  each(builder, shape.size(), [&](Int i) {
    std::vector<Vec> elements;
    for (const Vec& term : terms) elements.emplace_back(builder, shape.type(), std::vector{term[i]});
    for (size_t row = 0; row < weights.size(); ++row)
      sums[row].elements().set(i, combine(nullptr, scale, weights[row], elements)[0]);
  });
  return values_of(sums);
}

void combine_ahead(std::span<const std::vector<double>> weights, std::span<const Vec> terms) {
  if (weights.size() >= terms.size()) return;
  Builder& builder = terms.front().builder();
  if (builder.layout().is_rolled(terms.front().size())) return;
  each(builder, terms.front().size(), [&](Int i) {
    for (const std::span<const double> row : weights) {
      const auto known = row.first(std::min(row.size(), terms.size()));
      if (first_nonzero(known) < known.size()) relative_sum(known, terms, i);
    }
  });
}

Vec VecVar::get() const {
  const Vec view(array_);
  return view.builder().layout().is_rolled(view.size()) ? view : view.map([&](Int i) { return view[i]; });
}

std::vector<Vec> values_of(std::span<const VecVar> variables) {
  std::vector<Vec> values;
  for (const VecVar& variable : variables) values.push_back(variable.get());
  return values;
}

void VecVar::set(const Vec& value) const {
  each(array_.builder(), value.size(), [&](Int i) { array_.set(i, value[i]); });
}

}  // namespace odec::numerics
