#include "compiler/symbolic/exponentials.h"

#include <algorithm>
#include <cmath>

#include "compiler/symbolic/powers.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

// exp2(slope*variable + offset)
struct Exponential {
  Expr node;
  Expr variable;
  double slope = 1;
  double offset = 0;
};

Exponential take_apart(Expr node) {
  const Expr x = node[0];
  if (x.op() == Op::multiply && x[0].constant()) return {node, x[1], *x[0].constant()};
  if (x.op() == Op::fma && x[0].constant() && x[2].constant())
    return {node, x[1], *x[0].constant(), *x[2].constant()};
  return {node, x};
}

// Null if that would lose accuracy, or overflow much sooner than the original.
Expr in_terms_of(const Exponential& wanted, const Exponential& base) {
  constexpr double highest_power = 8, largest_shift = 16;
  const double ratio = wanted.slope / base.slope, power = std::round(ratio);
  const double shift = wanted.offset - power * base.offset;
  const bool is_close =
      std::abs(ratio - power) <= 1e-15 * std::abs(ratio) && std::abs(shift) <= largest_shift;
  if (!is_close || power < 1 || power > highest_power) return {};
  return std::exp2(shift) * expand_integer_power(base.node, std::lround(power));
}

}  // namespace

std::vector<Expr> share_exponentials(std::span<const Expr> roots) {
  ExprMap<std::vector<Exponential>> families;
  for (const Expr node : post_order(roots))
    if (node.op() == Op::exp2) families[take_apart(node).variable].push_back(take_apart(node));

  ExprMap<Expr> replacements;
  for (auto& [_, family] : families) {
    std::ranges::stable_sort(family, {}, [](const Exponential& e) { return std::abs(e.slope); });
    std::vector<Exponential> bases;
    for (const Exponential& member : family) {
      const auto base =
          std::ranges::find_if(bases, [&](const Exponential& b) { return bool(in_terms_of(member, b)); });
      if (base == bases.end())
        bases.push_back(member);
      else
        replacements[member.node] = in_terms_of(member, *base);
    }
  }
  return substitute(roots, replacements);
}

}  // namespace odec::symbolic
