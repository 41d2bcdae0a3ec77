#include "compiler/numerics/linear/sparse_lu.h"

#include <cmath>
#include <utility>

#include "compiler/kernel/fast_memory.h"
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
      has_loops_(needs_loops(plan.term_slot.size() + plan.size)),
      slots_(declare(is_rolled_ ? plan.slot_entry.size() + 1 : 0)),
      unrolled_slots_(builder, type, is_rolled_ ? 0 : parts_ * plan.slot_entry.size()),
      work_(declare(is_rolled_ ? plan.size + 1 : 0)) {
  if (std::isinf(plan.factor_cost))
    throw UserError(
        "the LU factors of this model's Jacobian would have more than 50 million entries; "
        "use --method bdf_gmres, which needs none");
  if (is_rolled_ && !has_loops_)
    straight_solve_.emplace(builder, std::vector<Type>{}, [&](Routine::Arrays) {
      take_steps(work_, int32(builder, 0), int32(builder, plan.step_target.size()));
    });
  has_loops_ = needs_loops(plan.operations());
  if (plan.panels.is_empty()) return;
  ensure(field == Field::real, "panels of complex numbers");
  panels_.emplace(builder, type, plan.panels);
}

bool SparseLu::needs_loops(size_t operations) const {
  return is_rolled_ && (!plan_.panels.is_empty() ||
                        operations * parts_ * parts_ >= builder_.layout().most_straight_lu_operations);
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
  if (has_loops_) return for_(begin, end, body);
  for (auto i = static_cast<int>(*begin.constant()); i < *end.constant(); ++i) body(int32(builder_, i));
}

void SparseLu::repeat(size_t count, const std::function<void(Int)>& body) const {
  repeat(int32(builder_, 0), int32(builder_, count), body);
}

SparseLu::Number SparseLu::in_slot(Int slot, DistinctValues::Reads& reads) const {
  if (is_rolled_) return Number::read(slots_, slot);
  const auto kept = [&](size_t index) {
    const size_t first = parts_ * index;
    return Number{unrolled_slots_.get(first, reads),
                  parts_ > 1 ? std::optional(unrolled_slots_.get(first + 1, reads)) : std::nullopt};
  };
  const auto index = static_cast<size_t>(*slot.constant());
  return unscaled_slots_.contains(index) ? kept(index).times(kept(unscaled_slots_.at(index))) : kept(index);
}

void SparseLu::set_slot(Int slot, const Number& value) {
  if (is_rolled_) return value.write(slots_, slot);
  const size_t first = parts_ * static_cast<size_t>(*slot.constant());
  unrolled_slots_.set(first, value.re);
  if (parts_ > 1) unrolled_slots_.set(first + 1, value.im.value_or(real_like(value.re, 0)));
}

// By rows: a row is scattered by its columns, multiples of the rows above are subtracted, and it is gathered
// again. What falls outside its pattern is dropped.
class SparseLu::Elimination {
 public:
  Elimination(SparseLu& lu, Vec entries, const Shift& shift, StaticPivots& pivots)
      : lu_(lu),
        plan_(lu.plan_),
        entries_(std::move(entries)),
        shift_{shift.re, shift.im},
        pivots_(pivots),
        zero_(real(lu.builder_, lu.type_, 0)),
        column_(lu.table(plan_.slot_column)),
        begin_(lu.table(plan_.row_begin)),
        pivot_(lu.table(plan_.row_pivot)),
        shifted_(lu.table(plan_.row_shifted)),
        entry_(lu.table(plan_.slot_entry)),
        rivals_(lu.table(plan_.slot_is_rival)) {
    if (!lu.is_rolled_) is_unchanged_ = plan_.unchanged_slots();
  }

  void run() {
    if (lu_.is_rolled_ || !lu_.builder_.layout().rolls_stages) {
      const Parts row = lu_.has_loops_ ? lu_.work_ : lu_.declare(plan_.size);
      lu_.repeat(plan_.row_pivot.size(), [&](Int i) {
        const Real scale = scatter(i, row);
        DistinctValues::Reads reads;
        lu_.repeat(begin_[i], pivot_[i], [&](Int slot) { subtract_row_above(slot, row, reads); });
        finish(i, row, scale);
      });
    } else {
      share_unchanged_slots();
      for (size_t first = 0; first < plan_.row_pivot.size();) first = eliminate_group(first);
    }
    const Int one = at(plan_.slot_entry.size());
    lu_.repeat(at(plan_.row_begin.back()), one, [&](Int slot) { lu_.set_slot(slot, {initial(slot)}); });
    lu_.set_slot(one, {real_like(zero_, 1)});
  }

 private:
  Int at(size_t index) const { return int32(lu_.builder_, index); }
  bool is_unchanged(Int slot) const { return !lu_.is_rolled_ && is_unchanged_[*slot.constant()]; }
  Real initial(Int slot) const {
    return entries_.size() == 0 ? zero_ : select(entry_[slot] < 0, zero_, -entries_[max(entry_[slot], 0)]);
  }

  // Returns the scale for StaticPivots.
  Real scatter(Int i, const Parts& row) const {
    const Bool is_shifted = shifted_[i] != 0;
    Var<Real> scale(zero_);
    lu_.repeat(begin_[i], begin_[i + 1], [&](Int slot) {
      const Real value = initial(slot);
      const Bool takes_shift = is_shifted && slot == pivot_[i];
      const Number sum{select(takes_shift, value + shift_.re, value),
                       select(takes_shift, shift_.im.value_or(zero_), zero_)};
      sum.write(row, column_[slot]);
      if_(rivals_[slot] != 0, [&] { scale = max(scale, abs(value)); });
    });
    return select(is_shifted, shift_.magnitude(), scale);
  }

  // `slot` is one of L.
  void subtract_row_above(Int slot, const Parts& row, DistinctValues::Reads& reads) {
    const Int above = column_[slot];
    const Number multiplier = Number::read(row, above);
    lu_.set_slot(slot, is_unchanged(slot) ? Number{initial(slot)} : multiplier);
    lu_.repeat(pivot_[above] + 1, begin_[above + 1], [&](Int upper) {
      Number::read(row, column_[upper])
          .minus_product(multiplier, lu_.in_slot(upper, reads))
          .write(row, column_[upper]);
    });
  }

  void finish(Int i, const Parts& row, Real scale) {
    Number diagonal = Number::read(row, i);
    diagonal.re = pivots_.checked(diagonal.re, diagonal.magnitude(), scale, shifted_[i] != 0);
    const Number inverse = diagonal.inverse();
    lu_.set_slot(pivot_[i], inverse);
    lu_.repeat(pivot_[i] + 1, begin_[i + 1], [&](Int slot) {
      if (!is_unchanged(slot) || !lu_.unrolled_slots_.is_shared(initial(slot)))
        return lu_.set_slot(slot, Number::read(row, column_[slot]).times(inverse));
      lu_.set_slot(slot, {initial(slot)});
      lu_.unscaled_slots_[*slot.constant()] = *pivot_[i].constant();
    });
  }

  // Where the factors are in a GPU's memory, a multiplication is far cheaper than a load.
  void share_unchanged_slots() const {
    std::vector<Real> unchanged;
    for (size_t slot = 0; slot < is_unchanged_.size(); ++slot)
      if (is_unchanged_[slot]) unchanged.push_back(initial(at(slot)));
    lu_.unrolled_slots_.share_multiples(unchanged);
  }

  // As many rows as a GPU's registers hold take each row above them at the same time, so that it is loaded
  // once. Returns the next row.
  size_t eliminate_group(size_t first) {
    constexpr int most_entries = 160;  // of which those of L soon leave
    size_t end = first + 1;
    while (end < plan_.row_pivot.size() && plan_.row_begin[end + 1] - plan_.row_begin[first] <= most_entries)
      ++end;
    struct Row {
      Parts values;
      Real scale;
      int next_slot;
    };
    std::vector<Row> rows;
    for (size_t i = first; i < end; ++i) {
      const Parts values = lu_.work_vector();
      rows.push_back({values, scatter(at(i), values), plan_.row_begin[i]});
    }
    for (size_t above = 0; above < end; ++above) {
      if (above >= first) finish(at(above), rows[above - first].values, rows[above - first].scale);
      DistinctValues::Reads reads;
      for (Row& row : std::span(rows).subspan(above < first ? 0 : above + 1 - first))
        if (std::cmp_equal(plan_.slot_column[row.next_slot], above))
          subtract_row_above(at(row.next_slot++), row.values, reads);
    }
    return end;
  }

  SparseLu& lu_;
  const LuPlan& plan_;
  Vec entries_;
  Number shift_;
  StaticPivots& pivots_;
  Real zero_;
  ConstantTable<Int> column_, begin_, pivot_, shifted_, entry_, rivals_;
  std::vector<bool> is_unchanged_;  // of each slot, in unrolled code
};

Bool SparseLu::setup(const Vec& jacobian, const Shift& shift, Bool regularises) {
  const Vec entries = is_rolled_ ? Vec(jacobian.in_memory()) : jacobian;
  StaticPivots pivots(regularises);
  Elimination(*this, entries, shift, pivots).run();
  unrolled_slots_.trim();
  if (panels_) panels_->factor(entries, shift.re, pivots);
  return pivots.are_good();
}

void SparseLu::take_steps(const Parts& x, Int first, Int end) const {
  const ConstantTable<Int> target = table(plan_.step_target), scale = table(plan_.step_scale),
                           begin = table(plan_.step_begin);
  const ConstantTable<Int> slot = table(plan_.term_slot), source = table(plan_.term_source);
  const Parts sum = declare(1);
  const Int only = int32(builder_, 0);
  DistinctValues::Reads reads;

  repeat(first, end, [&](Int step) {
    Number::read(x, target[step]).write(sum, only);
    repeat(begin[step], begin[step + 1], [&](Int term) {
      Number::read(sum, only)
          .minus_product(in_slot(slot[term], reads), Number::read(x, source[term]))
          .write(sum, only);
    });
    const Number total = Number::read(sum, only);
    const bool is_unscaled = scale[step].constant() == plan_.slot_entry.size();
    (is_unscaled ? total : total.times(in_slot(scale[step], reads))).write(x, target[step]);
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
  } else if (straight_solve_) {
    (*straight_solve_)({});
  } else {
    take_steps(x, int32(builder_, 0), int32(builder_, plan_.step_target.size()));
  }
  // Fewer factors stay in registers, unless the rates' code lies between two solves in a loop.
  constexpr size_t most_in_registers = 55, stages_in_loop = 8;
  if (builder_.layout().rolls_stages || unrolled_slots_.array().size() > most_in_registers)
    expect_accesses(unrolled_slots_.array(), builder_.layout().rolls_stages ? stages_in_loop : 1);
  std::vector<Vec> solution;
  for (const LocalArray<Real>& part : x)
    solution.push_back(right_side.front().map([&](Int i) { return part[i]; }));
  return solution;
}

}  // namespace odec::numerics
