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

// 2^shift * base^power
struct Multiple {
  Expr node;
  long power;
  double shift;

  // Otherwise base^power could leave the range of numbers before the result does. It is then computed as a
  // square, so that every step on the way has about half the result's exponent.
  bool is_plain_power() const { return power > 0 && shift == 0; }
  bool needs_root_of_base() const { return !is_plain_power() && power % 2 != 0; }
};

// Nothing if that would lose accuracy.
std::optional<Multiple> as_multiple(const Exponential& wanted, const Exponential& base) {
  const double ratio = wanted.slope / base.slope, power = std::round(ratio);
  const double shift = wanted.offset - power * base.offset;
  const bool is_multiple =
      std::abs(ratio - power) <= 1e-15 * std::abs(ratio) && std::abs(power) <= highest_power;
  if (!is_multiple || std::abs(shift) > largest_offset) return std::nullopt;
  return Multiple{wanted.node, std::lround(power), shift};
}

void define(const Exponential& base, const std::vector<Multiple>& multiples, ExprMap<Expr>& definitions) {
  const long parts = std::ranges::any_of(multiples, &Multiple::needs_root_of_base) ? 2 : 1;
  const Expr unit = base.to_the_power(1.0 / static_cast<double>(parts));
  for (const Multiple& multiple : multiples) {
    const Expr root = std::exp2(multiple.shift / 2) * expand_integer_power(unit, parts * multiple.power / 2);
    definitions[multiple.node] =
        multiple.is_plain_power() ? expand_integer_power(unit, parts * multiple.power) : root * root;
  }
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
    while (!family.empty()) {
      const Exponential base = family.front();
      std::vector<Multiple> multiples{{base.node, 1, 0}};
      std::erase_if(family, [&](const Exponential& member) {
        const std::optional<Multiple> multiple = as_multiple(member, base);
        if (multiple && member.node != base.node) multiples.push_back(*multiple);
        return multiple || member.node == base.node;
      });
      define(base, multiples, definitions);
    }
  }
  return expand_definitions(roots, definitions);
}

}  // namespace odec::symbolic
