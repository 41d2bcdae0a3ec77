#pragma once

#include "compiler/kernel/layout.h"
#include "compiler/numerics/linear/ordering.h"

namespace odec::numerics {

// A panel is this many pivots that are eliminated together, with one pattern for their columns of L and their
// rows of U.
inline constexpr int panel_width = kernel::loop_vector_length;

// The panels of one matrix: relaxed supernodes, which are connected parts of its elimination tree. Pivot k of
// panel p has the position p·panel_width + k.
struct Panels {
  static constexpr size_t padding = -1;

  explicit Panels(const EliminationTree& tree);

  // With the zeros that the panels hold.
  EliminationTree::Fill count_fill() const;

  std::vector<size_t> row_at;  // for each position, or `padding`
  symbolic::Pattern below;     // the later positions that each panel's columns reach
};

// The tables by which PanelLu factors any number of matrices. Their positions follow one another, after a
// first panel of spare ones, whose rows and columns are zero.
struct PanelPlan {
  using Indices = std::vector<int>;

  struct Entry {
    size_t row;
    size_t column;
    int number;     // among the Jacobian's
    bool is_rival;  // see LuPlan::slot_is_rival
  };
  // Its rows before `shifted_rows` take the shift.
  void add(const Panels& panels, const std::vector<Entry>& entries, size_t shifted_rows);

  int panel_count() const { return static_cast<int>(row_end.size()); }
  bool is_empty() const { return panel_count() == 1; }

  static constexpr int unshifted = 0, shifted = 1, padded = 2;
  Indices diagonal = Indices(panel_width, padded);  // for each position

  // The positions below each panel, in tiles of panel_width. Spare ones fill the last tile, from `row_end`.
  Indices row_position;
  Indices row_begin{0, 0};
  Indices row_end{0};

  // The earlier panels that change each panel, and which of their rows are its pivots.
  Indices update_begin{0, 0};
  Indices update_first_row;
  Indices update_next_row;
  Indices update_end_row;

  // The entries that each panel starts from. An entry of its column c has the place 2·panel_width·position +
  // c in the work array, and one of its row c has panel_width more.
  Indices entry_begin{0, 0};
  Indices entry_number;
  Indices entry_place;
  Indices entry_rival_of;  // a position; a spare one if it is no rival
};

}  // namespace odec::numerics
