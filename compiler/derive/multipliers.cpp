#include "compiler/derive/multipliers.h"

#include <map>
#include <ranges>
#include <set>

#include "compiler/derive/problem.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::MatrixEntry;
using symbolic::Op;

// From the middle of the shares' range, they reach rounding for any bilinear system that is not nearly
// singular.
constexpr int newton_iterations = 7;
// Of a pivot's size before the elimination. It is above the rounding of an f32.
constexpr double least_pivot = 1e-6;

// Sparse Gaussian elimination in the given order. Surfaces attract, so the diagonal makes good pivots.
std::vector<Expr> solve_linear(std::span<const Multiplier> multipliers, std::span<const MatrixEntry> entries,
                               std::vector<Expr> sides) {
  const Expr zero = sides.front().graph().constant(0);
  std::vector<std::map<size_t, Expr>> rows(sides.size());
  for (const auto& [row, column, value] : entries) rows[row][column] = value;
  std::vector<Expr> inverses;
  for (size_t i = 0; i < rows.size(); ++i) {
    std::map<size_t, Expr>& row = rows[i];
    const Expr diagonal = row.try_emplace(i, zero).first->second;
    while (row.begin()->first < i) {
      const auto [above, value] = *row.begin();
      row.erase(row.begin());
      const Expr factor = value * inverses[above];
      for (const auto& [column, entry] : rows[above]) {
        Expr& own = row.try_emplace(column, zero).first->second;
        own = own - factor * entry;
      }
      sides[i] = sides[i] - factor * sides[above];
    }
    const Expr pivot = row.extract(i).mapped();
    const Expr is_regular = apply(Op::less, least_pivot * apply(Op::abs, diagonal), apply(Op::abs, pivot));
    inverses.push_back(
        apply(Op::blend, apply(Op::logical_and, multipliers[i].is_held, is_regular), 1 / pivot, zero));
  }
  for (size_t i = rows.size(); i-- > 0;) {
    for (const auto& [column, entry] : rows[i]) sides[i] = sides[i] - entry * sides[column];
    sides[i] = sides[i] * inverses[i];
  }
  return sides;
}

}  // namespace

ExprMap<Expr> solve_multipliers(std::span<const Multiplier> multipliers) {
  std::vector<Expr> symbols, balances;
  ExprMap<Expr> values;
  for (const Multiplier& multiplier : multipliers) {
    symbols.push_back(multiplier.symbol);
    balances.push_back(multiplier.balance);
    values[multiplier.symbol] = multiplier.symbol.graph().constant(0);
  }
  std::vector<MatrixEntry> entries = jacobian(balances, symbols);
  const std::vector<Expr> slopes = values_of(entries);
  const bool is_linear = dependents(slopes, {symbols.begin(), symbols.end()}).empty();
  for (int iteration = 0; iteration < (is_linear ? 1 : newton_iterations); ++iteration) {
    const std::vector<Expr> here = substitute(slopes, values);
    for (size_t i = 0; i < entries.size(); ++i) entries[i].value = here[i];
    const std::vector<Expr> steps = solve_linear(multipliers, entries, substitute(balances, values));
    for (size_t i = 0; i < symbols.size(); ++i) values[symbols[i]] = values[symbols[i]] - steps[i];
  }
  return values;
}

}  // namespace odec::derive
