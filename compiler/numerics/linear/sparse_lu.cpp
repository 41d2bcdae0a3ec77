#include "compiler/numerics/linear/sparse_lu.h"

#include <cmath>

namespace odec::numerics {

struct SparseLu::Number {
  Real re;
  std::optional<Real> im;

  static Number read(const Parts& from, Int index) {
    return {from[0][index], from.size() > 1 ? std::optional(from[1][index]) : std::nullopt};
  }
  void write(const Parts& to, Int index) const {
    to[0].set(index, re);
    if (to.size() > 1) to[1].set(index, im.value_or(real_like(re, 0)));
  }

  Number times(const Number& b) const {
    if (!im) return {re * b.re};
    return {fma(re, b.re, -(*im * *b.im)), fma(re, *b.im, *im * b.re)};
  }
  Number minus_product(const Number& a, const Number& b) const {
    if (!im) return {fma(-a.re, b.re, re)};
    return {fma(*a.im, *b.im, fma(-a.re, b.re, re)), fma(-*a.im, b.re, fma(-a.re, *b.im, *im))};
  }
  Real magnitude() const { return im ? abs(re) + abs(*im) : abs(re); }
  Number inverse() const {
    if (!im) return {reciprocal(re)};
    // Scaled first, so that the squares stay in range.
    const Real scale = estimate_reciprocal(magnitude());
    const Real a = scale * re, b = scale * *im, factor = scale * reciprocal(fma(a, a, b * b));
    return {a * factor, -b * factor};
  }
};

SparseLu::SparseLu(Builder& builder, Type type, const LuPlan& plan, Field field)
    : plan_(plan),
      builder_(builder),
      type_(type),
      parts_(field == Field::complex ? 2 : 1),
      is_rolled_(builder.layout().is_rolled(plan.size) ||
                 plan.operations() * parts_ * parts_ > builder.layout().most_unrolled_lu_operations),
      slots_(declare(plan.slot_entry.size() + 1)),
      work_(declare(is_rolled_ ? plan.size : 0)) {}

Bool SparseLu::setup(const Vec& jacobian, const Shift& shift, Bool regularises) {
  return factor(is_rolled_ ? Vec(jacobian.in_memory()) : jacobian, {shift.re, shift.im}, regularises);
}

SparseLu::Parts SparseLu::declare(size_t size) const {
  Parts numbers;
  for (size_t part = 0; part < parts_; ++part) numbers.emplace_back(builder_, type_, size);
  return numbers;
}

// Loops share one, which then stays in fast memory. Registers are best declared where they are used.
SparseLu::Parts SparseLu::work_vector() const { return is_rolled_ ? work_ : declare(plan_.size); }

void SparseLu::repeat(Int begin, Int end, const std::function<void(Int)>& body) const {
  if (is_rolled_) return for_(begin, end, body);
  for (auto i = static_cast<int>(*begin.constant()); i < *end.constant(); ++i) body(int32(builder_, i));
}

void SparseLu::repeat(size_t count, const std::function<void(Int)>& body) const {
  repeat(int32(builder_, 0), int32(builder_, count), body);
}

// Doolittle elimination by rows: a row is scattered by its columns, multiples of the rows above are
// subtracted, and it is gathered again.
Bool SparseLu::factor(const Vec& entries, const Number& shift, Bool regularises) {
  Var<Bool> has_good_pivots(boolean(builder_, true));
  const ConstantTable<Int> entry = table(plan_.slot_entry), column = table(plan_.slot_column),
                           rivals = table(plan_.slot_is_rival);
  const ConstantTable<Int> begin = table(plan_.row_begin), pivot = table(plan_.row_pivot),
                           shifted = table(plan_.row_shifted);
  const Real zero = real(builder_, type_, 0);
  const auto initial = [&](Int slot) {
    return entries.size() == 0 ? zero : select(entry[slot] < 0, zero, -entries[max(entry[slot], 0)]);
  };
  const double half_the_digits = std::sqrt(epsilon(type_));
  const Parts row = work_vector();

  repeat(plan_.row_pivot.size(), [&](Int i) {
    const Bool is_shifted = shifted[i] != 0;
    Var<Real> scale(select(is_shifted, shift.magnitude(), zero));
    repeat(begin[i], begin[i + 1], [&](Int slot) {
      const Real value = initial(slot);
      const Bool takes_shift = is_shifted && slot == pivot[i];
      const Number sum{select(takes_shift, value + shift.re, value),
                       select(takes_shift, shift.im.value_or(zero), zero)};
      sum.write(row, column[slot]);
      if_(rivals[slot] != 0, [&] { scale = max(scale, abs(value)); });
    });
    repeat(begin[i], pivot[i], [&](Int slot) {
      const Int above = column[slot];
      const Number multiplier = Number::read(row, above).times(Number::read(slots_, pivot[above]));
      multiplier.write(slots_, slot);
      repeat(pivot[above] + 1, begin[above + 1], [&](Int upper) {
        Number::read(row, column[upper])
            .minus_product(multiplier, Number::read(slots_, upper))
            .write(row, column[upper]);
      });
    });
    Number diagonal = Number::read(row, i);
    const Real least = half_the_digits * scale;
    const Bool is_lost = diagonal.magnitude() < least;
    has_good_pivots = has_good_pivots && !(is_lost && is_shifted);
    diagonal.re = select(is_lost && (regularises || !is_shifted), least, diagonal.re);
    // An infinite pivot would make its unknown 0, and with it a step and its error. This makes them NaN.
    diagonal.re = fma(0, diagonal.re, diagonal.re);
    diagonal.inverse().write(slots_, pivot[i]);
    repeat(pivot[i] + 1, begin[i + 1],
           [&](Int slot) { Number::read(row, column[slot]).write(slots_, slot); });
  });

  const Int one = int32(builder_, plan_.slot_entry.size());
  repeat(int32(builder_, plan_.row_begin.back()), one,
         [&](Int slot) { Number{initial(slot)}.write(slots_, slot); });
  Number{real(builder_, type_, 1)}.write(slots_, one);
  return has_good_pivots;
}

std::vector<Vec> SparseLu::solve_parts(const std::vector<Vec>& right_side) const {
  const ConstantTable<Int> target = table(plan_.step_target), scale = table(plan_.step_scale),
                           begin = table(plan_.step_begin);
  const ConstantTable<Int> slot = table(plan_.term_slot), source = table(plan_.term_source);
  const Parts x = work_vector();
  for (size_t part = 0; part < parts_; ++part)
    each(builder_, plan_.size, [&](Int i) { x[part].set(i, right_side[part][i]); });
  const Parts sum = declare(1);
  const Int only = int32(builder_, 0);

  repeat(plan_.step_target.size(), [&](Int step) {
    Number::read(x, target[step]).write(sum, only);
    repeat(begin[step], begin[step + 1], [&](Int term) {
      Number::read(sum, only)
          .minus_product(Number::read(slots_, slot[term]), Number::read(x, source[term]))
          .write(sum, only);
    });
    const Number total = Number::read(sum, only);
    const bool is_unscaled = scale[step].constant() == plan_.slot_entry.size();
    (is_unscaled ? total : total.times(Number::read(slots_, scale[step]))).write(x, target[step]);
  });
  std::vector<Vec> solution;
  for (const LocalArray<Real>& part : x) solution.push_back(Vec(part).map([&](Int i) { return part[i]; }));
  return solution;
}

}  // namespace odec::numerics
