#include "compiler/symbolic/structure.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_map>

namespace odec::symbolic {
namespace {

Pattern transposed(const Pattern& pattern) {
  Pattern result(pattern.size());
  for (size_t row = 0; row < pattern.size(); ++row)
    for (const size_t column : pattern[row]) result[column].push_back(row);
  return result;
}

// Appends the unvisited nodes that `start` reaches, each after its successors.
void search(const Pattern& graph, size_t start, std::vector<bool>& visited, std::vector<size_t>& finished) {
  if (visited[start]) return;
  visited[start] = true;
  for (std::vector<std::pair<size_t, size_t>> path{{start, 0}}; !path.empty();) {
    auto& [node, followed] = path.back();
    if (followed == graph[node].size()) {
      finished.push_back(node);
      path.pop_back();
    } else if (const size_t next = graph[node][followed++]; !visited[next]) {
      visited[next] = true;
      path.emplace_back(next, 0);
    }
  }
}

void merge_without(std::vector<size_t>& into, const std::vector<size_t>& more, size_t dropped) {
  std::vector<size_t> merged;
  std::ranges::set_union(into, more, std::back_inserter(merged));
  std::erase(merged, dropped);
  into = std::move(merged);
}

}  // namespace

// Kosaraju's algorithm.
Pattern triangular_blocks(const Pattern& pattern) {
  const Pattern users = transposed(pattern);
  std::vector<bool> visited(pattern.size());
  std::vector<size_t> finished;
  for (size_t node = pattern.size(); node-- > 0;) search(users, node, visited, finished);

  visited.assign(pattern.size(), false);
  Pattern blocks;
  for (const size_t node : std::views::reverse(finished)) {
    if (visited[node]) continue;
    search(pattern, node, visited, blocks.emplace_back());
    std::ranges::sort(blocks.back());
  }
  return blocks;
}

Elimination plan_elimination(Pattern pattern) {
  const size_t size = pattern.size();
  for (size_t i = 0; i < size; ++i) merge_without(pattern[i], {i}, size);
  Pattern rows = pattern, columns = transposed(pattern), eliminated_from(size);
  const auto priority = [&](size_t i) {
    return std::pair((rows[i].size() - 1) * (columns[i].size() - 1), i);
  };
  std::set<std::pair<size_t, size_t>> candidates;
  for (size_t i = 0; i < size; ++i) candidates.insert(priority(i));

  Elimination plan;
  std::vector<size_t> place(size);
  while (!candidates.empty()) {
    const size_t pivot = candidates.extract(candidates.begin()).value().second;
    place[pivot] = plan.order.size();
    plan.order.push_back(pivot);
    const auto update = [&](Pattern& lines, size_t i) {
      candidates.erase(priority(i));
      merge_without(lines[i], lines[pivot], pivot);
      candidates.insert(priority(i));
    };
    for (const size_t row : columns[pivot]) {
      if (row == pivot) continue;
      update(rows, row);
      eliminated_from[row].push_back(pivot);
    }
    for (const size_t column : rows[pivot])
      if (column != pivot) update(columns, column);
  }
  for (const size_t row : plan.order) {
    std::vector<size_t>& filled = plan.filled.emplace_back();
    for (const Pattern* part : {&eliminated_from, &rows})
      for (const size_t column : (*part)[row]) filled.push_back(place[column]);
    std::ranges::sort(filled);
  }
  return plan;
}

// A breadth-first search for an augmenting path.
bool Matching::add(size_t row, const Pattern& pattern) {
  std::unordered_map<size_t, size_t> reached_from;  // a column, and the column whose row asked for it
  contested_.clear();
  const auto offer_columns = [&](size_t asking_row, size_t its_column) {
    for (const size_t column : pattern[asking_row])
      if (reached_from.emplace(column, its_column).second) contested_.push_back(column);
  };
  offer_columns(row, none);
  for (size_t i = 0; i < contested_.size(); ++i) {  // NOLINT(modernize-loop-convert): the list grows
    size_t column = contested_[i];
    if (row_of_[column] != none) {
      offer_columns(row_of_[column], column);
      continue;
    }
    for (; reached_from.at(column) != none; column = reached_from.at(column))
      row_of_[column] = row_of_[reached_from.at(column)];
    row_of_[column] = row;
    return true;
  }
  return false;
}

}  // namespace odec::symbolic
