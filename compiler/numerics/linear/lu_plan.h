#pragma once

#include "compiler/symbolic/derivative.h"

namespace odec::numerics {

// The symbolic factorisation: the index tables that factor and solve with shift*M - J, for a sparse J and an
// M that is 1 on the first rows of its diagonal and 0 elsewhere. Pivots are on the diagonal, in Markowitz
// order (Duff, Erisman and Reid, Direct Methods for Sparse Matrices).
//
// Only the diagonal blocks of the block triangular form are factored, and equal blocks only once. That is
// how sensitivities share the factors of their states.
struct LuPlan {
  using Indices = std::vector<int>;

  LuPlan(size_t size, size_t shifted_rows, std::span<const symbolic::MatrixEntry> entries);
  size_t operations() const;

  size_t size;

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
};

}  // namespace odec::numerics
