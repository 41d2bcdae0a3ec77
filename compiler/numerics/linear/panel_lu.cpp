#include "compiler/numerics/linear/panel_lu.h"

#include <algorithm>

namespace odec::numerics {
namespace {

constexpr int width = panel_width, tile = width * width;
// In the work array, each position has its entries in the panel's columns, and then those in its rows.
constexpr int work_stride = 2 * width;

using Factors = std::array<Real, width>;

Factors factors_of(const std::function<Real(int)>& factor) {
  Factors factors;
  for (int k = 0; k < width; ++k) factors[k] = factor(k);
  return factors;
}

// In two chains, which a processor overlaps.
Real sum_of_products(const Factors& factors, const std::function<Real(int)>& other) {
  std::array sums{factors[0] * other(0), factors[1] * other(1)};
  for (int k = 2; k < width; ++k) sums[k % 2] = fma(factors[k], other(k), sums[k % 2]);
  return sums[0] + sums[1];
}

// The place of a row's first entry in the tiles of L. The others follow at steps of `width`.
Int in_tiles(Int row) { return (row & -width) * width + (row & (width - 1)); }

}  // namespace

PanelLu::PanelLu(Builder& builder, Type type, const PanelPlan& plan)
    : plan_(plan),
      builder_(builder),
      type_(type),
      inverses_(declare(plan.diagonal.size() * width)),
      lower_(declare(plan.row_position.size() * width)),
      upper_(declare(plan.row_position.size() * width)) {}

void PanelLu::factor(const Vec& jacobian, Real shift, StaticPivots& pivots) const {
  const ConstantTable<Int> entry_begin = table(plan_.entry_begin), update_begin = table(plan_.update_begin),
                           diagonal = table(plan_.diagonal);
  const bool has_rivals = std::ranges::any_of(plan_.entry_rival_of, [](int row) { return row != 0; });
  // Between two panels the work array is zero.
  const Array work = declare(plan_.diagonal.size() * work_stride), rivals = declare(plan_.diagonal.size());
  for (const Array& array : {work, rivals})
    independent_for(builder_, array.size(), [&](Int i) { array.set(i, number(0)); });

  for_(int32(builder_, 1), int32(builder_, plan_.panel_count()), [&](Int panel) {
    for_(entry_begin[panel], entry_begin[panel + 1], [&](Int entry) {
      const Real value = jacobian[table(plan_.entry_number)[entry]];
      work.set(table(plan_.entry_place)[entry], -value);
      const Int row = table(plan_.entry_rival_of)[entry];
      if (has_rivals) rivals.set(row, max(rivals[row], abs(value)));
    });
    for_(builder_, width, [&](Int k) {
      const Int position = panel * width + k, place = position * work_stride + k, kind = diagonal[position];
      work.set(place, work[place] + select(kind == PanelPlan::shifted, shift,
                                           to_real(type_, kind == PanelPlan::padded)));
    });
    for_(update_begin[panel], update_begin[panel + 1], [&](Int update) { apply_update(work, update); });
    invert_diagonal(work, panel, [&](Real pivot, Int position) {
      const Bool is_shifted = diagonal[position] == PanelPlan::shifted;
      const Real scale = select(is_shifted, abs(shift), has_rivals ? rivals[position] : number(0));
      return pivots.checked(pivot, abs(pivot), scale, is_shifted);
    });
    keep_rows(work, panel);
  });
}

// Subtracts an earlier panel's L·U from this panel's columns and rows.
void PanelLu::apply_update(const Array& work, Int update) const {
  const ConstantTable<Int> position = table(plan_.row_position);
  const Int first = table(plan_.update_first_row)[update], next = table(plan_.update_next_row)[update],
            end = table(plan_.update_end_row)[update];
  // The parts of its U and L that meet this panel's pivots, with zeros for the pivots that they miss.
  const Array met_upper = declare(tile), met_lower = declare(tile);
  across([&](Int c) {
    for (int k = 0; k < width; ++k)
      for (const Array& met : {met_upper, met_lower}) met.set(c + k * width, number(0));
  });
  for_(first, next, [&](Int row) {
    const Int c = position[row] & (width - 1);
    for (int k = 0; k < width; ++k) {
      met_upper.set(c + k * width, upper_[row * width + k]);
      met_lower.set(c + k * width, lower_[in_tiles(row) + k * width]);
    }
  });
  const auto subtract = [&](const Array& met, Int from, int half, const auto& entry) {
    across([&](Int c) {
      const Factors factors = factors_of([&](int k) { return met[c + k * width]; });
      for_(from, end, [&](Int row) {
        const Int place = position[row] * work_stride + half * width + c;
        work.set(place, work[place] - sum_of_products(factors, [&](int k) { return entry(row, k); }));
      });
    });
  };
  subtract(met_upper, first, 0, [&](Int row, int k) { return lower_[in_tiles(row) + k * width]; });
  subtract(met_lower, next, 1, [&](Int row, int k) { return upper_[row * width + k]; });
}

// Gauss-Jordan elimination in place, by columns.
void PanelLu::invert_diagonal(const Array& work, Int panel,
                              const std::function<Real(Real, Int)>& checked) const {
  const auto column = [&](Int c) { return panel * tile + c * width; };
  for_(builder_, width, [&](Int k) {
    const Int row = (panel * width + k) * work_stride;
    for (int c = 0; c < width; ++c) inverses_.set(panel * tile + k + c * width, work[row + c]);
    across([&](Int c) { work.set(row + c, number(0)); });
  });
  for_(builder_, width, [&](Int p) {
    const Real inverse = reciprocal(checked(inverses_[column(p) + p], panel * width + p));
    across(
        [&](Int k) { inverses_.set(column(p) + k, inverse * select(k == p, 1, inverses_[column(p) + k])); });
    for_(int32(builder_, 1), int32(builder_, width), [&](Int distance) {
      const Int other = column((p + distance) & (width - 1));
      const Real multiplier = -inverses_[other + p];
      across([&](Int k) {
        inverses_.set(other + k,
                      fma(multiplier, inverses_[column(p) + k], select(k == p, 0, inverses_[other + k])));
      });
    });
  });
}

void PanelLu::keep_rows(const Array& work, Int panel) const {
  const ConstantTable<Int> begin = table(plan_.row_begin);
  for_(begin[panel], begin[panel + 1], [&](Int row) {
    const Int place = table(plan_.row_position)[row] * work_stride;
    for (int k = 0; k < width; ++k) lower_.set(in_tiles(row) + k * width, work[place + k]);
    const Factors entries = factors_of([&](int c) { return work[place + (width + c)]; });
    across([&](Int k) {
      upper_.set(row * width + k,
                 sum_of_products(entries, [&](int c) { return inverses_[panel * tile + k + c * width]; }));
      work.set(place + k, number(0));
      work.set(place + k + width, number(0));
    });
  });
}

void PanelLu::solve(const Array& x, Int first_panel, Int end_panel,
                    const std::function<Int(Int)>& unknown_at) const {
  const Array ordered = declare(plan_.diagonal.size());
  const auto each_position = [&](const auto& body) { for_(first_panel * width, end_panel * width, body); };
  across([&](Int spare) { ordered.set(spare, number(0)); });
  each_position([&](Int position) { ordered.set(position, x[unknown_at(position)]); });
  for_(first_panel, end_panel, [&](Int panel) { solve_forward(ordered, panel); });
  for_(first_panel, end_panel,
       [&](Int count) { solve_backward(ordered, first_panel + end_panel - 1 - count); });
  each_position([&](Int position) { x.set(unknown_at(position), ordered[position]); });
}

void PanelLu::solve_forward(const Array& x, Int panel) const {
  const ConstantTable<Int> begin = table(plan_.row_begin), position = table(plan_.row_position);
  const auto own_part = [&] { return factors_of([&](int k) { return x[panel * width + k]; }); };
  const Factors side = own_part();
  across([&](Int k) {
    x.set(panel * width + k,
          sum_of_products(side, [&](int c) { return inverses_[panel * tile + k + c * width]; }));
  });
  const Factors solved = own_part();
  const Array products = declare(width);
  for_(begin[panel] / width, begin[panel + 1] / width, [&](Int number) {
    across([&](Int i) {
      products.set(i, sum_of_products(solved, [&](int k) { return lower_[number * tile + i + k * width]; }));
    });
    for (int i = 0; i < width; ++i) {
      const Int row = position[number * width + i];
      x.set(row, x[row] - products[i]);
    }
  });
}

void PanelLu::solve_backward(const Array& x, Int panel) const {
  const ConstantTable<Int> begin = table(plan_.row_begin), position = table(plan_.row_position);
  const Int first = begin[panel] / width, last = begin[panel + 1] / width - 1;
  across([&](Int k) {
    Var<Real> sum(x[panel * width + k]);
    // The first tile waits for the panel that was solved last, so it is left to the end.
    for_(first, last + 1, [&](Int count) {
      const Int number = first + last - count;
      const Factors known = factors_of([&](int i) { return x[position[number * width + i]]; });
      sum = sum - sum_of_products(known, [&](int i) { return upper_[number * tile + k + i * width]; });
    });
    x.set(panel * width + k, sum);
  });
}

}  // namespace odec::numerics
