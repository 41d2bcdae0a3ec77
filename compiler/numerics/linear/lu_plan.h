#pragma once

#include "compiler/numerics/linear/panel_plan.h"
#include "compiler/symbolic/derivative.h"

namespace odec::numerics {

enum class Factorisation {
  by_entries,
  supernodal,  // by panels in the blocks where that is faster; only for real numbers
  incomplete,  // ILU(0), a preconditioner: all fill is dropped
};

// The symbolic factorisation: the index tables that factor and solve with shift*M - J, for a sparse J and an
// M that is 1 on the first rows of its diagonal and 0 elsewhere. Pivots are on the diagonal, in an order of
// ordering.h. The form is Crout's, with a unit diagonal in U, so that much of L is just the matrix's entries.
//
// Only the diagonal blocks of the block triangular form are factored, and equal blocks only once. That is
// how sensitivities share the factors of their states.
struct LuPlan {
  using Indices = std::vector<int>;

  // The factors of a block may have this many entries. A plan that would need more has infinite costs and no
  // use, and SparseLu refuses it.
  static constexpr double most_entries = 5e7;

  LuPlan(size_t size, size_t shifted_rows, std::span<const symbolic::MatrixEntry> entries,
         Factorisation factorisation = Factorisation::by_entries,
         double panel_speed = kernel::Layout().panel_speed);
  // Of a factorisation and a solve, but for the panels.
  size_t operations() const;
  // Whether each slot ends up as the entry that it starts from, or in U as that over its pivot.
  std::vector<bool> unchanged_slots() const;

  size_t size;
  // In multiply-adds of single entries, or what takes as long.
  double factor_cost = 0;
  double solve_cost = 0;

  // The slots hold the factors row by row, with the pivots inverted; then the entries between blocks; then 1.
  Indices slot_entry;     // into `entries`, or -1 for fill
  Indices slot_column;    // a row of the factors
  Indices slot_is_rival;  // 1 if the entry could be its unshifted row's pivot in another order
  Indices row_begin{0};   // and the end of the last row
  Indices row_pivot;      // a slot
  Indices row_shifted;

  // A solve is steps of x[target] = (x[target] - the sum of slot*x[source]) * the slot `scale`.
  Indices step_target;
  Indices step_scale;
  Indices step_begin{0};  // of its terms
  Indices term_slot;
  Indices term_source;

  // Where there are panels, a solve has stages: some steps, and then a block's panels. The last has none.
  PanelPlan panels;
  Indices stage_begin{0};  // of its steps
  Indices stage_first_panel;
  Indices stage_end_panel;
  Indices stage_offset;      // from a position to its place in `position_unknown`
  Indices position_unknown;  // `size` for padding
};

}  // namespace odec::numerics
