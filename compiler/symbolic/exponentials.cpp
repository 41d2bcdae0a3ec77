#include "compiler/symbolic/exponentials.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "compiler/symbolic/powers.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

// An offset in an exponent costs its own size in units in the last place, and a shift brings overflow nearer.
constexpr double largest_offset = 64, largest_shift = 16;
// A power multiplies the error of its base.
constexpr double highest_power = 8;

// exp2(slope*variable + offset)
struct Exponential {
  Expr node;
  Expr variable;
  double slope;
  double offset = 0;

  Expr written() const { return apply(Op::exp2, offset + slope * variable); }
};

// Takes one operation with a literal off the variable.
std::optional<Exponential> peeled(const Exponential& e) {
  const Expr x = e.variable;
  if (x.op() == Op::negate) return Exponential{e.node, x[0], -e.slope, e.offset};
  if (x.operands().size() != 2) return std::nullopt;
  const auto left = x[0].constant(), right = x[1].constant();
  if (x.op() == Op::multiply && left) return Exponential{e.node, x[1], e.slope * *left, e.offset};
  if (x.op() == Op::divide && right) return Exponential{e.node, x[0], e.slope / *right, e.offset};
  if (x.op() == Op::add && left) return Exponential{e.node, x[1], e.slope, e.offset + e.slope * *left};
  if (x.op() == Op::subtract && left) return Exponential{e.node, x[1], -e.slope, e.offset + e.slope * *left};
  if (x.op() == Op::subtract && right) return Exponential{e.node, x[0], e.slope, e.offset - e.slope * *right};
  return std::nullopt;
}

Exponential take_apart(Expr node) {
  const double base = node.op() == Op::exp ? std::numbers::e : *node[0].constant();
  Exponential e{node, node.operands().back(), std::log2(base)};
  for (auto next = peeled(e); next && std::abs(next->offset) <= largest_offset && std::isnormal(next->slope);
       next = peeled(e))
    e = *next;
  return e;
}

// Null if that would lose accuracy.
Expr in_terms_of(const Exponential& wanted, const Exponential& base) {
  const double ratio = wanted.slope / base.slope, power = std::round(ratio);
  const double shift = wanted.offset - power * base.offset;
  const bool is_multiple =
      std::abs(ratio - power) <= 1e-15 * std::abs(ratio) && std::abs(power) <= highest_power;
  if (!is_multiple || std::abs(shift) > largest_shift) return {};
  return std::exp2(shift) * expand_integer_power(base.written(), std::lround(power));
}

}  // namespace

std::vector<Expr> share_exponentials(std::span<const Expr> roots, const ExprSet& varying) {
  ExprMap<std::vector<Exponential>> families;
  for (const Expr node : varying) {
    const bool is_exponential = node.op() == Op::exp || (node.op() == Op::power && node[0].constant() > 0);
    if (!is_exponential) continue;
    const Exponential member = take_apart(node);
    families[member.variable].push_back(member);
  }

  if (families.empty()) return {roots.begin(), roots.end()};

  ExprMap<Expr> definitions;
  for (auto& [_, family] : families) {
    std::ranges::stable_sort(family, {}, [](const Exponential& e) { return std::abs(e.slope); });
    std::vector<Exponential> bases;
    for (const Exponential& member : family) {
      const auto base =
          std::ranges::find_if(bases, [&](const Exponential& b) { return bool(in_terms_of(member, b)); });
      definitions[member.node] =
          base == bases.end() ? bases.emplace_back(member).written() : in_terms_of(member, *base);
    }
  }
  return expand_definitions(roots, definitions);
}

}  // namespace odec::symbolic
