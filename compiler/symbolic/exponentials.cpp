#include "compiler/symbolic/exponentials.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "compiler/symbolic/powers.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

// An offset in an exponent costs its own size in units in the last place.
constexpr double largest_offset = 64;
// A power multiplies the error of its base.
constexpr double highest_power = 8;

// exp2(slope*variable + offset)
struct Exponential {
  Expr node;
  Expr variable;
  double slope;
  double offset = 0;

  Expr to_the_power(double power) const { return apply(Op::exp2, power * offset + power * slope * variable); }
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
  for (auto next = peeled(e);
       next && std::abs(next->offset) <= largest_offset && is_normal_in_f32(next->slope); next = peeled(e))
    e = *next;
  return e;
}

// Null if that would lose accuracy. It is the square of c*sqrt(base)^n, so every step on the way has about
// half the exponent of the result, and none overflows or underflows before the result does.
Expr in_terms_of(const Exponential& wanted, const Exponential& base) {
  const double ratio = wanted.slope / base.slope, power = std::round(ratio);
  const double shift = wanted.offset - power * base.offset;
  const bool is_multiple =
      std::abs(ratio - power) <= 1e-15 * std::abs(ratio) && std::abs(power) <= highest_power;
  if (!is_multiple || std::abs(shift) > largest_offset) return {};
  const Expr root = std::exp2(shift / 2) * expand_integer_power(base.to_the_power(0.5), std::lround(power));
  return root * root;
}

}  // namespace

std::vector<Expr> share_exponentials(std::span<const Expr> roots, const ExprSet& candidates) {
  ExprMap<std::vector<Exponential>> families;
  for (const Expr node : candidates) {
    const std::optional<double> base = node.op() == Op::power ? node[0].constant() : std::nullopt;
    if (node.op() != Op::exp && !(base > 0 && std::isnormal(std::log2(*base)))) continue;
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
      if (base == bases.end()) {
        definitions[member.node] = bases.emplace_back(member).to_the_power(1);
      } else {
        definitions[member.node] = in_terms_of(member, *base);
        definitions[base->node] = in_terms_of(*base, *base);
      }
    }
  }
  return expand_definitions(roots, definitions);
}

}  // namespace odec::symbolic
