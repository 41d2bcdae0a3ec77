#include "compiler/numerics/linear/panel_plan.h"

#include <algorithm>
#include <span>

namespace odec::numerics {
namespace {

using symbolic::Pattern;

// A pivot that joins its parent's panel adds nothing to that panel's pattern. So each takes in what its
// children have gathered, the smallest first, as far as there is room (Kundu and Misra, 1977), and the other
// children share panels. A panel comes after those of its descendants.
Pattern partition(const EliminationTree& tree) {
  const size_t size = tree.order.size();
  std::vector<Pattern> offered(size + 1);  // to each pivot, and last by the roots
  Pattern panels;
  for (size_t pivot = 0; pivot <= size; ++pivot) {
    Pattern children = std::move(offered[pivot]);
    std::ranges::stable_sort(children, {}, &std::vector<size_t>::size);
    const size_t first_new = panels.size();
    std::vector<size_t> own;
    for (const std::vector<size_t>& child : children) {
      const bool joins = pivot < size && own.size() + child.size() < panel_width;
      if (!joins && (panels.size() == first_new || panels.back().size() + child.size() > panel_width))
        panels.emplace_back();
      (joins ? own : panels.back()).append_range(child);
    }
    own.push_back(pivot);
    if (pivot < size) offered[std::min(tree.parent[pivot], size)].push_back(std::move(own));
  }
  return panels;
}

// Visits the rows below a panel in groups that are the pivots of one later panel.
template <class Visit>
void visit_updates(const std::vector<size_t>& rows, const Visit& visit) {
  for (size_t first = 0, next = 0; first < rows.size(); first = next) {
    const size_t target = rows[first] / panel_width;
    while (next < rows.size() && rows[next] / panel_width == target) ++next;
    visit(target, first, next);
  }
}

// Appends each panel's list of triples to three tables.
void append(const std::vector<std::vector<std::array<int, 3>>>& lists, PanelPlan::Indices& begins,
            const std::array<PanelPlan::Indices*, 3>& tables) {
  for (const auto& list : lists) {
    for (const auto& triple : list)
      for (size_t i = 0; i < tables.size(); ++i) tables[i]->push_back(triple[i]);
    begins.push_back(std::ssize(*tables[0]));
  }
}

}  // namespace

Panels::Panels(const EliminationTree& tree) {
  const Pattern members = partition(tree);
  std::vector<size_t> position(tree.order.size());
  row_at.assign(members.size() * panel_width, padding);
  for (size_t panel = 0; panel < members.size(); ++panel)
    for (size_t k = 0; k < members[panel].size(); ++k)
      row_at[position[members[panel][k]] = panel * panel_width + k] = tree.order[members[panel][k]];

  // A panel hands its pattern on to that of its first row.
  below.resize(members.size());
  for (size_t panel = 0; panel < members.size(); ++panel) {
    std::vector<size_t>& rows = below[panel];
    for (const size_t pivot : members[panel])
      for (const size_t neighbour : tree.neighbours[pivot]) rows.push_back(position[neighbour]);
    std::erase_if(rows, [&](size_t row) { return row / panel_width <= panel; });
    std::ranges::sort(rows);
    rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
    if (!rows.empty()) (below[rows.front() / panel_width]).append_range(rows);
  }
}

EliminationTree::Fill Panels::count_fill() const {
  constexpr double tile = panel_width * panel_width;
  EliminationTree::Fill fill;
  for (const std::vector<size_t>& rows : below) {
    fill.entries += tile + 2.0 * panel_width * rows.size();
    fill.operations += tile * (panel_width + rows.size());
    visit_updates(rows, [&](size_t, size_t first, size_t next) {
      fill.operations += tile * (2 * rows.size() - first - next);
    });
  }
  return fill;
}

void PanelPlan::add(const Panels& panels, const std::vector<Entry>& entries, size_t shifted_rows) {
  const int offset = std::ssize(diagonal);
  std::vector<int> position(panels.row_at.size());
  for (const size_t row : panels.row_at) {
    if (row != Panels::padding) position[row] = std::ssize(diagonal);
    diagonal.push_back(row == Panels::padding ? padded : row < shifted_rows ? shifted : unshifted);
  }

  std::vector<std::vector<std::array<int, 3>>> updates(panels.below.size()), starts(panels.below.size());
  for (const std::vector<size_t>& rows : panels.below) {
    const int begin = row_begin.back(), end = row_end.emplace_back(begin + std::ssize(rows));
    for (const size_t row : rows) row_position.push_back(offset + row);
    while (const size_t spare = row_position.size() % panel_width) row_position.push_back(spare);
    row_begin.push_back(std::ssize(row_position));
    visit_updates(rows, [&](size_t target, int first, int next) {
      updates[target].push_back({begin + first, begin + next, end});
    });
  }
  append(updates, update_begin, {&update_first_row, &update_next_row, &update_end_row});

  for (const Entry& entry : entries) {
    const int row = position[entry.row], column = position[entry.column];
    const int place = row / panel_width >= column / panel_width
                          ? 2 * panel_width * row + column % panel_width
                          : 2 * panel_width * column + panel_width + row % panel_width;
    starts[(std::min(row, column) - offset) / panel_width].push_back(
        {entry.number, place, entry.is_rival ? row : 0});
  }
  append(starts, entry_begin, {&entry_number, &entry_place, &entry_rival_of});
}

}  // namespace odec::numerics
