// The structure of a sparse matrix, given as the sorted columns of each row.
#pragma once

#include <cstddef>
#include <vector>

namespace odec::symbolic {

using Pattern = std::vector<std::vector<size_t>>;

// The diagonal blocks of the block triangular form. Each is sorted, and comes after those whose columns it
// has.
Pattern triangular_blocks(const Pattern& pattern);

struct Elimination {
  std::vector<size_t> order;  // of the diagonal pivots
  Pattern filled;             // of L + U, with rows and columns numbered by their place in `order`
};

// Orders the pivots by Markowitz's rule, which keeps the fill low.
Elimination plan_elimination(Pattern pattern);

// Assigns columns to rows, each at most once.
class Matching {
 public:
  static constexpr size_t none = -1;
  explicit Matching(size_t columns) : row_of_(columns, none) {}

  // Finds a column for `row`, moving other rows to other columns if need be. If there is none, `contested`
  // lists the columns that this row and the rows that hold them compete for.
  bool add(size_t row, const Pattern& pattern);
  size_t row_of(size_t column) const { return row_of_[column]; }
  const std::vector<size_t>& contested() const { return contested_; }

 private:
  std::vector<size_t> row_of_;
  std::vector<size_t> contested_;
};

}  // namespace odec::symbolic
