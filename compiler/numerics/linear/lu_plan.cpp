#include "compiler/numerics/linear/lu_plan.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>

namespace odec::numerics {
namespace {

using symbolic::MatrixEntry;
using symbolic::Pattern;

// A block up to this size is factored entry by entry, often in registers.
constexpr size_t largest_without_panels = 64;
// Markowitz's rule sees an unsymmetric pattern as it is, but takes about as long as a factorisation.
constexpr size_t largest_for_markowitz = 1000;
constexpr double most_markowitz_operations = 1e6;
// Layout::panel_speed where a panel's multiply-adds are done in a vector. It does not choose the
// factorisation, which must be the same for all of a CPU's layouts.
constexpr double vector_panel_speed = 10;
// No other order saves more than this on the minimum degree.
constexpr double most_gain_of_order = 2;
constexpr double solves_per_factorisation = 8;

double work_of(const EliminationTree::Fill& fill) {
  return fill.operations + solves_per_factorisation * fill.entries;
}

// In the given order, which suits a grid best (Duff and Meurant, 1989).
symbolic::Elimination without_fill(Pattern pattern) {
  std::vector<size_t> order(pattern.size());
  std::ranges::iota(order, 0);
  for (const size_t row : order)
    if (const auto place = std::ranges::lower_bound(pattern[row], row);
        place == pattern[row].end() || *place != row)
      pattern[row].insert(place, row);
  return {std::move(order), std::move(pattern)};
}

std::vector<size_t> block_numbers(const Pattern& blocks, size_t size) {
  std::vector<size_t> numbers(size);
  for (size_t block = 0; block < blocks.size(); ++block)
    for (const size_t row : blocks[block]) numbers[row] = block;
  return numbers;
}

class LuPlanner {
 public:
  LuPlanner(LuPlan& plan, size_t shifted_rows, std::span<const MatrixEntry> entries,
            Factorisation factorisation, double panel_speed)
      : plan_(plan),
        shifted_rows_(shifted_rows),
        entries_(entries),
        factorisation_(factorisation),
        panel_speed_(panel_speed),
        rows_(plan.size) {
    Pattern pattern(plan.size), unshifted(plan.size);
    for (size_t i = 0; i < entries.size(); ++i) {
      const auto& [row, column, value] = entries[i];
      rows_[row][column] = static_cast<int>(i);
      pattern[row].push_back(column);
      if (row >= shifted_rows && column >= shifted_rows) unshifted[row].push_back(column);
    }
    const Pattern blocks = symbolic::triangular_blocks(pattern);
    block_of_ = block_numbers(blocks, plan.size);
    unshifted_block_of_ = block_numbers(symbolic::triangular_blocks(unshifted), plan.size);

    std::vector<const Factored*> factored;
    for (const std::vector<size_t>& block : blocks) factored.push_back(&factor_once(block));
    const int one =
        std::ssize(plan.slot_entry) + std::ranges::count_if(entries, [&](const MatrixEntry& entry) {
          return block_of_[entry.row] != block_of_[entry.column];
        });
    if (std::isinf(plan.factor_cost)) return;
    for (size_t i = 0; i < blocks.size(); ++i) add_solve(blocks[i], *factored[i], one);
    if (!plan.panels.is_empty()) add_stage(0, 0);
    plan.solve_cost += plan.term_slot.size() + plan.size;
  }

 private:
  struct Factored {
    int first_row = 0;
    std::vector<size_t> order;  // places in the block; with panels, their `row_at`
    int first_panel = 0;        // 0 if it has none
    double solve_cost = 0;      // of those
  };

  const Factored& factor_once(const std::vector<size_t>& block) {
    Pattern pattern(block.size());
    std::vector<std::uint64_t> content;
    for (size_t i = 0; i < block.size(); ++i) {
      for (const auto& [column, entry] : rows_[block[i]]) {
        if (block_of_[column] != block_of_[block[i]]) continue;
        pattern[i].push_back(std::ranges::lower_bound(block, column) - block.begin());
        content.insert(content.end(), {pattern[i].back(), entries_[entry].value.hash()});
      }
      content.push_back(block[i] < shifted_rows_ ? -1 : -2);
    }
    const auto [found, is_new] = factored_.try_emplace(content);
    if (is_new) found->second = factor(block, pattern);
    return found->second;
  }

  Factored factor(const std::vector<size_t>& block, const Pattern& pattern) {
    if (factorisation_ == Factorisation::incomplete) return factor(block, without_fill(pattern));
    if (block.size() <= largest_without_panels) return factor(block, eliminate_with_least_fill(pattern));

    const EliminationTree tree(pattern);
    EliminationTree::Fill fill = tree.count_fill(LuPlan::most_entries);
    if (std::isinf(fill.entries)) {
      plan_.factor_cost = plan_.solve_cost = INFINITY;
      return {};
    }
    std::optional<Panels> panels;
    if (factorisation_ == Factorisation::supernodal) panels.emplace(tree);
    const double panel_work = panels ? work_of(panels->count_fill()) / panel_speed_ : INFINITY;
    std::optional<symbolic::Elimination> by_markowitz;
    if (block.size() <= largest_for_markowitz && fill.operations <= most_markowitz_operations &&
        most_gain_of_order * panel_work > work_of(fill))
      fill = fill_of(by_markowitz.emplace(eliminate_with_least_fill(pattern)));
    if (panel_work < work_of(fill)) return factor(block, *panels);
    return factor(block, by_markowitz ? *by_markowitz : tree.elimination());
  }

  bool is_rival(size_t row, size_t column) const {
    return row != column && unshifted_block_of_[row] == unshifted_block_of_[column];
  }

  Factored factor(const std::vector<size_t>& block, const Panels& panels) {
    const auto place_of = [&](size_t row) -> size_t {
      return std::ranges::lower_bound(block, row) - block.begin();
    };
    std::vector<PanelPlan::Entry> entries;
    for (size_t i = 0; i < block.size(); ++i)
      for (const auto& [column, entry] : rows_[block[i]])
        if (block_of_[column] == block_of_[block[i]])
          entries.push_back({i, place_of(column), entry, is_rival(block[i], column)});
    const int first_panel = plan_.panels.panel_count();
    plan_.panels.add(panels, entries, place_of(shifted_rows_));
    const EliminationTree::Fill fill = panels.count_fill();
    plan_.factor_cost += fill.operations / vector_panel_speed + fill.entries;
    return {.order = panels.row_at,
            .first_panel = first_panel,
            .solve_cost = 2 * fill.entries / vector_panel_speed};  // a solve waits for memory
  }

  Factored factor(const std::vector<size_t>& block, const symbolic::Elimination& elimination) {
    const int first_row = std::ssize(plan_.row_pivot);
    const EliminationTree::Fill fill = fill_of(elimination);
    plan_.factor_cost += fill.operations + fill.entries;
    for (size_t i = 0; i < block.size(); ++i) {
      const size_t row = block[elimination.order[i]];
      for (const size_t j : elimination.filled[i]) {
        const size_t column = block[elimination.order[j]];
        if (i == j) plan_.row_pivot.push_back(std::ssize(plan_.slot_entry));
        plan_.slot_entry.push_back(rows_[row].contains(column) ? rows_[row].at(column) : -1);
        plan_.slot_column.push_back(first_row + j);
        plan_.slot_is_rival.push_back(is_rival(row, column));
      }
      plan_.row_begin.push_back(std::ssize(plan_.slot_entry));
      plan_.row_shifted.push_back(row < shifted_rows_);
    }
    return {first_row, elimination.order};
  }

  void add_terms_from_other_blocks(size_t row) {
    for (const auto& [column, entry] : rows_[row]) {
      if (block_of_[column] == block_of_[row]) continue;
      plan_.term_slot.push_back(std::ssize(plan_.slot_entry));
      plan_.term_source.push_back(column);
      plan_.slot_entry.push_back(entry);
    }
  }

  // Makes a step of the terms since the last one.
  void finish_step(size_t target, int scale, int one) {
    if (scale == one && std::ssize(plan_.term_slot) == plan_.step_begin.back()) return;
    plan_.step_target.push_back(target);
    plan_.step_scale.push_back(scale);
    plan_.step_begin.push_back(std::ssize(plan_.term_slot));
  }

  void add_stage(int first_panel, int panels) {
    plan_.stage_begin.push_back(std::ssize(plan_.step_target));
    plan_.stage_first_panel.push_back(first_panel);
    plan_.stage_end_panel.push_back(first_panel + panels);
    plan_.stage_offset.push_back(static_cast<int>(plan_.position_unknown.size()) - first_panel * panel_width);
  }

  void add_panel_solve(const std::vector<size_t>& block, const Factored& factored, int one) {
    for (const size_t row : block) {
      add_terms_from_other_blocks(row);
      finish_step(row, one, one);
    }
    add_stage(factored.first_panel, std::ssize(factored.order) / panel_width);
    for (const size_t place : factored.order)
      plan_.position_unknown.push_back(place == Panels::padding ? plan_.size : block[place]);
    plan_.solve_cost += factored.solve_cost;
  }

  void add_solve(const std::vector<size_t>& block, const Factored& factored, int one) {
    if (factored.first_panel > 0) return add_panel_solve(block, factored, one);
    const auto unknown = [&](int factor_row) {
      return block[factored.order[factor_row - factored.first_row]];
    };
    const auto add_step = [&](int row, int first_slot, int end_slot, int scale) {
      for (int slot = first_slot; slot < end_slot; ++slot) {
        plan_.term_slot.push_back(slot);
        plan_.term_source.push_back(unknown(plan_.slot_column[slot]));
      }
      finish_step(unknown(row), scale, one);
    };
    const int end_row = factored.first_row + std::ssize(block);
    for (int row = factored.first_row; row < end_row; ++row) {
      add_terms_from_other_blocks(unknown(row));
      add_step(row, plan_.row_begin[row], plan_.row_pivot[row], plan_.row_pivot[row]);
    }
    for (int row = end_row; row-- > factored.first_row;)
      add_step(row, plan_.row_pivot[row] + 1, plan_.row_begin[row + 1], one);
  }

  LuPlan& plan_;
  size_t shifted_rows_;
  std::span<const MatrixEntry> entries_;
  Factorisation factorisation_;
  double panel_speed_;
  std::vector<std::map<size_t, int>> rows_;  // each column's entry
  std::vector<size_t> block_of_;
  std::vector<size_t> unshifted_block_of_;
  std::map<std::vector<std::uint64_t>, Factored> factored_;
};

}  // namespace

LuPlan::LuPlan(size_t size, size_t shifted_rows, std::span<const MatrixEntry> entries,
               Factorisation factorisation, double panel_speed)
    : size(size) {
  const LuPlanner planner(*this, shifted_rows, entries, factorisation, panel_speed);
}

std::vector<bool> LuPlan::unchanged_slots() const {
  std::vector<bool> is_unchanged(slot_entry.size(), true);
  std::vector<size_t> changed_in(row_pivot.size(), row_pivot.size());  // the last row, for each column
  for (size_t row = 0; row < row_pivot.size(); ++row)
    for (int slot = row_begin[row]; slot < row_begin[row + 1]; ++slot) {
      const int column = slot_column[slot];
      is_unchanged[slot] = slot != row_pivot[row] && changed_in[column] != row;
      if (slot >= row_pivot[row]) continue;
      for (int upper = row_pivot[column] + 1; upper < row_begin[column + 1]; ++upper)
        changed_in[slot_column[upper]] = row;
    }
  return is_unchanged;
}

size_t LuPlan::operations() const {
  size_t total = term_slot.size() + step_target.size();
  for (size_t row = 0; row < row_pivot.size(); ++row)
    for (int slot = row_begin[row]; slot < row_pivot[row]; ++slot)
      total += row_begin[slot_column[slot] + 1] - row_pivot[slot_column[slot]];
  return total;
}

}  // namespace odec::numerics
