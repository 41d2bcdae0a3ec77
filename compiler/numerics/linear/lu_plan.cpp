#include "compiler/numerics/linear/lu_plan.h"

#include <algorithm>
#include <map>

#include "compiler/symbolic/structure.h"

namespace odec::numerics {
namespace {

using symbolic::MatrixEntry;
using symbolic::Pattern;

std::vector<size_t> block_numbers(const Pattern& blocks, size_t size) {
  std::vector<size_t> numbers(size);
  for (size_t block = 0; block < blocks.size(); ++block)
    for (const size_t row : blocks[block]) numbers[row] = block;
  return numbers;
}

class LuPlanner {
 public:
  LuPlanner(LuPlan& plan, size_t shifted_rows, std::span<const MatrixEntry> entries)
      : plan_(plan), shifted_rows_(shifted_rows), entries_(entries), rows_(plan.size) {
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
    for (size_t i = 0; i < blocks.size(); ++i) add_solve(blocks[i], *factored[i], one);
  }

 private:
  struct Factored {
    int first_row;
    std::vector<size_t> order;  // places in the block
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
    if (is_new) found->second = factor(block, symbolic::plan_elimination(pattern));
    return found->second;
  }

  Factored factor(const std::vector<size_t>& block, const symbolic::Elimination& elimination) {
    const int first_row = std::ssize(plan_.row_pivot);
    for (size_t i = 0; i < block.size(); ++i) {
      const size_t row = block[elimination.order[i]];
      for (const size_t j : elimination.filled[i]) {
        const size_t column = block[elimination.order[j]];
        if (i == j) plan_.row_pivot.push_back(std::ssize(plan_.slot_entry));
        plan_.slot_entry.push_back(rows_[row].contains(column) ? rows_[row].at(column) : -1);
        plan_.slot_column.push_back(first_row + j);
        plan_.slot_is_rival.push_back(i != j && unshifted_block_of_[row] == unshifted_block_of_[column]);
      }
      plan_.row_begin.push_back(std::ssize(plan_.slot_entry));
      plan_.row_shifted.push_back(row < shifted_rows_);
    }
    return {first_row, elimination.order};
  }

  void add_solve(const std::vector<size_t>& block, const Factored& factored, int one) {
    const auto unknown = [&](int factor_row) {
      return block[factored.order[factor_row - factored.first_row]];
    };
    const auto add_step = [&](int row, int first_slot, int end_slot, int scale) {
      for (int slot = first_slot; slot < end_slot; ++slot) {
        plan_.term_slot.push_back(slot);
        plan_.term_source.push_back(unknown(plan_.slot_column[slot]));
      }
      if (scale == one && std::ssize(plan_.term_slot) == plan_.step_begin.back()) return;
      plan_.step_target.push_back(unknown(row));
      plan_.step_scale.push_back(scale);
      plan_.step_begin.push_back(std::ssize(plan_.term_slot));
    };
    const int end_row = factored.first_row + std::ssize(block);
    for (int row = factored.first_row; row < end_row; ++row) {
      for (const auto& [column, entry] : rows_[unknown(row)]) {
        if (block_of_[column] == block_of_[block.front()]) continue;
        plan_.term_slot.push_back(std::ssize(plan_.slot_entry));
        plan_.term_source.push_back(column);
        plan_.slot_entry.push_back(entry);
      }
      add_step(row, plan_.row_begin[row], plan_.row_pivot[row], one);
    }
    for (int row = end_row; row-- > factored.first_row;)
      add_step(row, plan_.row_pivot[row] + 1, plan_.row_begin[row + 1], plan_.row_pivot[row]);
  }

  LuPlan& plan_;
  size_t shifted_rows_;
  std::span<const MatrixEntry> entries_;
  std::vector<std::map<size_t, int>> rows_;  // each column's entry
  std::vector<size_t> block_of_;
  std::vector<size_t> unshifted_block_of_;
  std::map<std::vector<std::uint64_t>, Factored> factored_;
};

}  // namespace

LuPlan::LuPlan(size_t size, size_t shifted_rows, std::span<const MatrixEntry> entries) : size(size) {
  const LuPlanner planner(*this, shifted_rows, entries);
}

size_t LuPlan::operations() const {
  size_t total = term_slot.size() + step_target.size();
  for (size_t row = 0; row < row_pivot.size(); ++row)
    for (int slot = row_begin[row]; slot < row_pivot[row]; ++slot)
      total += row_begin[slot_column[slot] + 1] - row_pivot[slot_column[slot]];
  return total;
}

}  // namespace odec::numerics
