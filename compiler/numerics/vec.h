// Staged vectors of reals. The kernel's Layout says which lengths are unrolled into registers and which
// are arrays with loops over them; code that is written with these types serves both.
#pragma once

#include "compiler/kernel/control.h"

namespace odec::numerics {

using namespace kernel;

// The spacing of the numbers just above 1.
inline double epsilon(Type type) { return type == Type::f32 ? 0x1p-23 : 0x1p-52; }

class Vec {
 public:
  Vec() = default;  // null
  Vec(Builder& builder, Type type, std::vector<Real> elements);
  // A view, which changes with the array.
  explicit Vec(LocalArray<Real> array) : builder_(&array.builder()), type_(array.type()), array_(array) {}
  // A view whose elements are computed anew wherever they are used, and so take no registers in between.
  Vec(Builder& builder, Type type, size_t size, std::function<Real(Int)> element)
      : builder_(&builder), type_(type), size_(size), element_(std::move(element)) {}

  Builder& builder() const { return *builder_; }
  Type type() const { return type_; }
  size_t size() const { return array_ ? array_->size() : size_; }

  // The index is a constant, unless it comes from `each` or the vector is in memory.
  Real operator[](Int index) const;
  Real operator[](size_t index) const { return (*this)[int32(*builder_, index)]; }

  // The array behind the vector; a new one if it has none.
  LocalArray<Real> in_memory() const;
  // Another vector of this length and type.
  Vec map(const std::function<Real(Int)>& element) const;
  Vec only(std::span<const size_t> indices) const;
  Vec slice(size_t first, size_t count) const;
  // The same without a copy, so that it changes with an array behind this vector.
  Vec view(size_t first, size_t count) const;

 private:
  Builder* builder_ = nullptr;
  Type type_ = Type::none;
  size_t size_ = 0;
  std::vector<Real> elements_;
  std::function<Real(Int)> element_;
  std::optional<LocalArray<Real>> array_;
};

// Visits the indices from 0 to `size`, one by one or in an independent loop.
void each(Builder& builder, size_t size, const std::function<void(Int)>& visit);
Vec generate(Builder& builder, Type type, size_t size, const std::function<Real(Int)>& element);

// A long sum as loop_vector_length interleaved ones, so that it has the same bits with vectors and without.
Real sum_in_parts(size_t size, Real zero, const std::function<Real(Real, Int)>& add);

// `combine` takes one more element into a total by the operation `op`, for which `initial` is neutral.
template <class T, class Combine>
T reduce(Op op, size_t size, T initial, const Combine& combine) {
  if (initial.builder().layout().is_rolled(size)) {
    if constexpr (std::same_as<T, Real>)
      if (op == Op::add && !initial.builder().layout().has_teams())
        return sum_in_parts(size, initial, combine);
    Var<T> total(initial);
    each(initial.builder(), size, [&](Int i) { total = combine(total.get(), i); });
    return team_reduce(op, total);
  }
  each(initial.builder(), size, [&](Int i) { initial = combine(initial, i); });
  return initial;
}

Bool all_of(const Vec& vector, const std::function<Bool(Int)>& holds);
Bool is_finite(const Vec& vector);
Real largest_magnitude(const Vec& vector);
// Of 0 and the elements that are numbers.
Real largest_of(const Vec& vector);
Real dot(const Vec& a, const Vec& b);
// The square of the weighted root-mean-square norm: the mean of (values[i]*weights[i])^2.
Real mean_square(const Vec& values, const Vec& weights);

// scale * the sum of weights[i]*terms[i], plus `base` if there is one. Missing weights are zeros, and zeros
// emit nothing.
Vec combine(const Vec* base, Real scale, std::span<const double> weights, std::span<const Vec> terms);

// The same without a base, for each row of weights. It takes one element of all the terms at a time, which is
// then loaded only once.
std::vector<Vec> combine_rows(Real scale, std::span<const std::vector<double>> weights,
                              std::span<const Vec> terms);

// Starts the sums that later calls of `combine` with these weights will finish, with the terms so far. Where
// there are fewer sums than terms, that frees registers.
void combine_ahead(std::span<const std::vector<double>> weights, std::span<const Vec> terms);

// A vector variable. It starts undefined.
class VecVar {
 public:
  VecVar(Builder& builder, Type type, size_t size) : array_(builder, type, size) {}
  explicit VecVar(const Vec& initial) : VecVar(initial.builder(), initial.type(), initial.size()) {
    set(initial);
  }

  // The value holds only until the next `set`: in a rolled layout it is a view.
  Vec get() const;
  void set(const Vec& value) const;
  void fill(Real value) const {
    set(get().map([&](Int) { return value; }));
  }
  const LocalArray<Real>& elements() const { return array_; }

 private:
  LocalArray<Real> array_;
};

std::vector<Vec> values_of(std::span<const VecVar> variables);

}  // namespace odec::numerics
