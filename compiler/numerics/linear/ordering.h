// Fill-reducing orders for large sparse matrices. They go by the pattern of A + Aᵀ.
#pragma once

#include "compiler/symbolic/structure.h"

namespace odec::numerics {

// The elimination tree of a matrix in approximate minimum degree order (Amestoy, Davis and Duff, 1996). A
// pivot's parent is the first later one that its elimination changes.
struct EliminationTree {
  static constexpr size_t no_parent = -1;

  explicit EliminationTree(const symbolic::Pattern& pattern);

  struct Fill {
    double entries = 0;     // of L + U
    double operations = 0;  // multiply-adds of the factorisation
  };
  // Both are infinite where there are more than `most_entries`, which bounds the time that counting takes.
  Fill count_fill(double most_entries) const;
  symbolic::Elimination elimination() const;

  std::vector<size_t> order;  // the rows, as they become pivots
  // These number the pivots by their place in `order`.
  symbolic::Pattern neighbours;
  std::vector<size_t> parent;
};

// Diagonal pivots in Markowitz's order or, where that fills in much and this less, in that of the minimum
// mean local fill (Rothberg and Eisenstat, 1998). It can halve the work on a reaction network.
symbolic::Elimination eliminate_with_least_fill(const symbolic::Pattern& pattern);

EliminationTree::Fill fill_of(const symbolic::Elimination& elimination);

}  // namespace odec::numerics
