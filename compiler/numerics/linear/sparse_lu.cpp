#include "compiler/numerics/linear/sparse_lu.h"

#include <cmath>

#include "compiler/support/errors.h"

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
      is_rolled_(builder.layout().is_rolled(plan.size) || !plan.panels.is_empty() ||
                 plan.operations() * parts_ * parts_ > builder.layout().most_unrolled_lu_operations),
      slots_(declare(plan.slot_entry.size() + 1)),
      work_(declare(is_rolled_ ? plan.size + 1 : 0)) {
  if (std::isinf(plan.factor_cost))
    throw UserError(
        "the LU factors of this model's Jacobian would have more than 50 million entries; "
        "use --method bdf_gmres, which needs none");
  if (plan.panels.is_empty()) return;
  ensure(field == Field::real, "panels of complex numbers");
  panels_.emplace(builder, type, plan.panels);
}

Bool SparseLu::setup(const Vec& jacobian, const Shift& shift, Bool regularises) {
  const Vec entries = is_rolled_ ? Vec(jacobian.in_memory()) : jacobian;
  StaticPivots pivots(regularises);
  factor(entries, {shift.re, shift.im}, pivots);
  if (panels_) panels_->factor(entries, shift.re, pivots);
  return pivots.are_good();
}

SparseLu::Parts SparseLu::declare(size_t size) const {
  Parts numbers;
  for (size_t part = 0; part < parts_; ++part) numbers.emplace_back(builder_, type_, size);
  return numbers;
}

// Loops share one, which then stays in fast memory. Registers are best declared where they are used.
SparseLu::Parts SparseLu::work_vector() const { return is_rolled_ ? work_ : declare(plan_.size); }

void SparseLu::repeat(Int begin, Int end, const std::function<void(Int)>& body) const {
  if (begin.constant() && begin.constant() == end.constant()) return;
  if (is_rolled_) return for_(begin, end, body);
  for (auto i = static_cast<int>(*begin.constant()); i < *end.constant(); ++i) body(int32(builder_, i));
}

void SparseLu::repeat(size_t count, const std::function<void(Int)>& body) const {
  repeat(int32(builder_, 0), int32(builder_, count), body);
}

// Doolittle elimination by rows: a row is scattered by its columns, multiples of the rows above are
// subtracted, and it is gathered again. What falls outside its pattern is dropped.
void SparseLu::factor(const Vec& entries, const Number& shift, StaticPivots& pivots) {
  const ConstantTable<Int> entry = table(plan_.slot_entry), column = table(plan_.slot_column),
                           rivals = table(plan_.slot_is_rival);
  const ConstantTable<Int> begin = table(plan_.row_begin), pivot = table(plan_.row_pivot),
                           shifted = table(plan_.row_shifted);
  const Real zero = real(builder_, type_, 0);
  const auto initial = [&](Int slot) {
    return entries.size() == 0 ? zero : select(entry[slot] < 0, zero, -entries[max(entry[slot], 0)]);
  };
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
    diagonal.re = pivots.checked(diagonal.re, diagonal.magnitude(), scale, is_shifted);
    diagonal.inverse().write(slots_, pivot[i]);
    repeat(pivot[i] + 1, begin[i + 1],
           [&](Int slot) { Number::read(row, column[slot]).write(slots_, slot); });
  });

  const Int one = int32(builder_, plan_.slot_entry.size());
  repeat(int32(builder_, plan_.row_begin.back()), one,
         [&](Int slot) { Number{initial(slot)}.write(slots_, slot); });
  Number{real(builder_, type_, 1)}.write(slots_, one);
}

void SparseLu::take_steps(const Parts& x, Int first, Int end) const {
  const ConstantTable<Int> target = table(plan_.step_target), scale = table(plan_.step_scale),
                           begin = table(plan_.step_begin);
  const ConstantTable<Int> slot = table(plan_.term_slot), source = table(plan_.term_source);
  const Parts sum = declare(1);
  const Int only = int32(builder_, 0);

  repeat(first, end, [&](Int step) {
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
}

std::vector<Vec> SparseLu::solve_parts(const std::vector<Vec>& right_side) const {
  const Parts x = work_vector();
  const size_t given = right_side.front().size();
  for (size_t part = 0; part < parts_; ++part) {
    each(builder_, given, [&](Int i) { x[part].set(i, right_side[part][i]); });
    // The panels' padding has one more unknown.
    each(builder_, plan_.size + (panels_ ? 1 : 0) - given,
         [&](Int i) { x[part].set(i + given, real(builder_, type_, 0)); });
  }
  if (panels_) {
    const ConstantTable<Int> begin = table(plan_.stage_begin), unknown = table(plan_.position_unknown);
    for_(builder_, plan_.stage_offset.size(), [&](Int stage) {
      if (!plan_.step_target.empty()) take_steps(x, begin[stage], begin[stage + 1]);
      const Int offset = table(plan_.stage_offset)[stage];
      panels_->solve(x.front(), table(plan_.stage_first_panel)[stage], table(plan_.stage_end_panel)[stage],
                     [&](Int position) { return unknown[position + offset]; });
    });
  } else {
    take_steps(x, int32(builder_, 0), int32(builder_, plan_.step_target.size()));
  }
  std::vector<Vec> solution;
  for (const LocalArray<Real>& part : x)
    solution.push_back(right_side.front().map([&](Int i) { return part[i]; }));
  return solution;
}

}  // namespace odec::numerics
