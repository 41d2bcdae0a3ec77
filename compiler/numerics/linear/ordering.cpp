#include "compiler/numerics/linear/ordering.h"

#include <Eigen/OrderingMethods>
#include <algorithm>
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
    columns.insert(columns.end(), row.begin(), row.end());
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

}  // namespace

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
