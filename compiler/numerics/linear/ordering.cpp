#include "compiler/numerics/linear/ordering.h"

#include <Eigen/OrderingMethods>
#include <algorithm>
#include <bitset>
#include <cmath>
#include <utility>

namespace odec::numerics {
namespace {

using symbolic::Pattern;

// With the diagonal.
Pattern symmetrised(const Pattern& pattern) {
  Pattern both = pattern;
  for (size_t row = 0; row < pattern.size(); ++row) {
    both[row].push_back(row);
    for (const size_t column : pattern[row]) both[column].push_back(row);
  }
  for (std::vector<size_t>& row : both) {
    std::ranges::sort(row);
    row.erase(std::unique(row.begin(), row.end()), row.end());
  }
  return both;
}

std::vector<size_t> minimum_degree_order(const Pattern& symmetric) {
  std::vector<int> begins{0}, columns;
  for (const std::vector<size_t>& row : symmetric) {
    columns.append_range(row);
    begins.push_back(std::ssize(columns));
  }
  const std::vector<float> ones(columns.size(), 1);
  const Eigen::SparseMatrix<float> matrix = Eigen::Map<const Eigen::SparseMatrix<float>>(
      std::ssize(symmetric), std::ssize(symmetric), std::ssize(columns), begins.data(), columns.data(),
      ones.data());
  Eigen::AMDOrdering<int>::PermutationType order;
  Eigen::AMDOrdering<int>()(matrix, order);
  return {order.indices().begin(), order.indices().end()};
}

// A row of L has the columns on the tree's paths from the row's own entries up to itself (Davis, Direct
// Methods for Sparse Linear Systems, 4.1). `seen_in` has the last row that reached each column.
template <class Visit>
void visit_row_of_l(const EliminationTree& tree, size_t row, std::vector<size_t>& seen_in,
                    const Visit& visit) {
  for (size_t column : tree.neighbours[row])
    for (; column < row && seen_in[column] != row; column = tree.parent[column]) {
      seen_in[column] = row;
      visit(column);
    }
}

// Counting the fill of every candidate takes a few milliseconds at these sizes.
constexpr size_t largest_for_local_fill = 256;
constexpr double most_local_fill_operations = 5e4;

// Greedy elimination. A pivot's fill is taken per entry that it removes from the rest of the matrix.
class LocalFillOrder {
 public:
  explicit LocalFillOrder(const Pattern& pattern)
      : rows_(pattern.size()), columns_(pattern.size()), scores_(pattern.size()) {
    for (size_t row = 0; row < pattern.size(); ++row) {
      rows_[row].set(row);
      for (const size_t column : pattern[row]) rows_[row].set(column);
      for (const size_t column : pattern[row])
        if (column != row) columns_[column].push_back(row);
      left_.set(row);
    }
    stale_ = left_;
  }

  symbolic::Elimination run() {
    symbolic::Elimination result;
    while (left_.any()) eliminate(result.order.emplace_back(best_pivot()));
    for (const size_t row : result.order) {
      std::vector<size_t>& filled = result.filled.emplace_back();
      for (size_t place = 0; place < rows_.size(); ++place)
        if (rows_[row][result.order[place]]) filled.push_back(place);
    }
    return result;
  }

 private:
  using Line = std::bitset<largest_for_local_fill>;

  double mean_fill(size_t pivot) const {
    const Line own = rows_[pivot] & left_;
    size_t fill = 0;
    for (const size_t row : columns_[pivot]) fill += (own & ~rows_[row]).count();
    return static_cast<double>(fill) / static_cast<double>(own.count() + columns_[pivot].size());
  }

  size_t best_pivot() {
    size_t best = rows_.size();
    for (size_t i = 0; i < rows_.size(); ++i) {
      if (!left_[i]) continue;
      if (stale_[i]) scores_[i] = mean_fill(i);
      if (best == rows_.size() || scores_[i] < scores_[best]) best = i;
    }
    stale_.reset();
    return best;
  }

  void eliminate(size_t pivot) {
    left_.reset(pivot);
    const Line own = rows_[pivot] & left_;
    for (size_t column = 0; column < rows_.size(); ++column) {
      if (!own[column]) continue;
      std::erase(columns_[column], pivot);
      for (const size_t row : columns_[pivot])
        if (!rows_[row][column]) columns_[column].push_back(row);
    }
    stale_ = own;
    for (const size_t row : columns_[pivot]) stale_ |= rows_[row] |= own;
  }

  std::vector<Line> rows_;  // with the diagonal, and the columns that are eliminated
  Pattern columns_;         // without either
  std::vector<double> scores_;
  Line left_, stale_;
};

}  // namespace

EliminationTree::Fill fill_of(const symbolic::Elimination& elimination) {
  const Pattern& rows = elimination.filled;
  EliminationTree::Fill fill;
  for (size_t row = 0; row < rows.size(); ++row) {
    fill.entries += rows[row].size();
    for (const size_t above : rows[row])
      if (above < row) fill.operations += rows[above].end() - std::ranges::lower_bound(rows[above], above);
  }
  return fill;
}

symbolic::Elimination eliminate_with_least_fill(const Pattern& pattern) {
  constexpr double harmless_growth = 1.05;
  symbolic::Elimination best = symbolic::plan_elimination(pattern);
  const EliminationTree::Fill fill = fill_of(best);
  double given = 0;
  for (const std::vector<size_t>& row : pattern) given += row.size();
  if (fill.entries <= harmless_growth * given || pattern.size() > largest_for_local_fill ||
      fill.operations > most_local_fill_operations)
    return best;
  symbolic::Elimination other = LocalFillOrder(pattern).run();
  return fill_of(other).entries < fill.entries ? other : best;
}

EliminationTree::EliminationTree(const Pattern& pattern) : parent(pattern.size(), no_parent) {
  const Pattern symmetric = symmetrised(pattern);
  order = minimum_degree_order(symmetric);
  std::vector<size_t> place(order.size());
  for (size_t i = 0; i < order.size(); ++i) place[order[i]] = i;
  for (const size_t row : order)
    for (size_t& column : neighbours.emplace_back(symmetric[row])) column = place[column];

  // Liu's algorithm: each earlier neighbour's subtree so far is hung under the row.
  std::vector<size_t> ancestor = parent;
  for (size_t row = 0; row < order.size(); ++row)
    for (size_t node : neighbours[row])
      while (node < row) {
        if (ancestor[node] == no_parent) parent[node] = row;
        node = std::exchange(ancestor[node], row);
      }
}

EliminationTree::Fill EliminationTree::count_fill(double most_entries) const {
  std::vector<size_t> seen_in(order.size()), below(order.size());
  Fill fill{.entries = static_cast<double>(order.size())};
  for (size_t row = 0; row < order.size(); ++row) {
    visit_row_of_l(*this, row, seen_in, [&](size_t column) {
      fill.entries += 2;
      fill.operations += 2.0 * ++below[column];  // in all, the square of the column's length and the length
    });
    if (fill.entries > most_entries) return {INFINITY, INFINITY};
  }
  return fill;
}

symbolic::Elimination EliminationTree::elimination() const {
  std::vector<size_t> seen_in(order.size());
  Pattern filled(order.size());
  for (size_t row = 0; row < order.size(); ++row) {
    visit_row_of_l(*this, row, seen_in, [&](size_t column) {
      filled[row].push_back(column);
      filled[column].push_back(row);
    });
    std::ranges::sort(filled[row]);
    filled[row].push_back(row);
  }
  return {order, std::move(filled)};
}

}  // namespace odec::numerics
