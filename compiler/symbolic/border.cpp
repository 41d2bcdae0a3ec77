#include "compiler/symbolic/border.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "compiler/symbolic/matrix.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

// Up to here, even a dense matrix is cheap.
constexpr size_t largest_without_border = 64;

// A set of numbers, as a Bloom filter of one word. It tells roughly whether the set is large, in constant
// time and space, and a wrong guess costs only speed.
using Sketch = std::uint64_t;
Sketch sketch_of(size_t number) {
  return Sketch{1} << (ankerl::unordered_dense::hash<size_t>{}(number) % 64);
}
bool is_large(Sketch sketch) { return std::popcount(sketch) >= 24; }  // about 30 members

// The nodes at which many variables meet, and from which they spread to many roots.
ExprSet find_bottlenecks(std::span<const Expr> roots, std::span<const Expr> variables) {
  const std::vector<Expr> nodes = post_order(roots);
  ExprMap<Sketch> readers, sources;
  for (size_t row = 0; row < roots.size(); ++row) readers[roots[row]] |= sketch_of(row);
  for (const Expr node : std::views::reverse(nodes))
    for (const Expr operand : node.operands()) readers[operand] |= readers.at(node);

  for (size_t column = 0; column < variables.size(); ++column) sources[variables[column]] = sketch_of(column);
  const ExprMap<int> uses = count_uses(roots);
  ExprSet bottlenecks;
  for (const Expr node : nodes) {
    Sketch& own = sources[node];
    // A condition has no derivative, and a product is as dense with a border as without.
    if (node.is_condition() || is_linear_algebra(node) || node.length() > 0) continue;
    // An element of an array's formula has a few variables of its own.
    if (node.op() == Op::element) own = sketch_of(node.number());
    for (const Expr operand : node.operands()) own |= sources.at(operand);
    if (uses.at(node) < 2 || !is_large(own) || !is_large(readers.at(node))) continue;
    own = sketch_of(variables.size() + bottlenecks.size());
    bottlenecks.insert(node);
  }
  return bottlenecks;
}

}  // namespace

BorderedJacobian bordered_jacobian(std::span<const Expr> roots, std::span<const Expr> variables,
                                   Products products) {
  const ExprSet border =
      variables.size() > largest_without_border ? find_bottlenecks(roots, variables) : ExprSet{};
  if (border.empty()) return {variables.size(), jacobian(roots, variables, products)};

  std::vector<Expr> unknowns(variables.begin(), variables.end()), residuals;
  ExprMap<Expr> meanings;
  std::vector<Expr> rows = rewrite(roots, [&](Expr original, Expr rebuilt) {
    if (!border.contains(original)) return rebuilt;
    const Expr unknown = unknowns.emplace_back(original.graph().symbol("border"));
    meanings[unknown] = original;
    residuals.push_back(rebuilt - unknown);
    return unknown;
  });
  rows.append_range(residuals);

  std::vector<MatrixEntry> entries = jacobian(rows, unknowns, products);
  std::vector<Expr> values(entries.size());
  std::ranges::transform(entries, values.begin(), &MatrixEntry::value);
  values = substitute(values, meanings);
  for (size_t i = 0; i < entries.size(); ++i) entries[i].value = values[i];
  return {unknowns.size(), std::move(entries)};
}

}  // namespace odec::symbolic
