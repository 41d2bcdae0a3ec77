#include "compiler/symbolic/bounds.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "compiler/symbolic/matrix.h"
#include "compiler/symbolic/powers.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

Expr min(Expr a, Expr b) { return apply(Op::min, a, b); }
Expr max(Expr a, Expr b) { return apply(Op::max, a, b); }
Expr literal(Expr like, double value) { return like.graph().constant(value); }

Bounds hull(Expr a, Expr b) { return {min(a, b), max(a, b)}; }
Bounds hull(Bounds a, Bounds b) { return {min(a.low, b.low), max(a.high, b.high)}; }
Bounds everything(Expr like) { return {literal(like, -INFINITY), literal(like, INFINITY)}; }
Bounds choose(Expr condition, Bounds a, Bounds b) {
  return {apply(Op::blend, condition, a.low, b.low), apply(Op::blend, condition, a.high, b.high)};
}

Bounds at_ends(Op op, Bounds a) { return {apply(op, a.low), apply(op, a.high)}; }
Bounds at_ends(Op op, Bounds a, Bounds b) { return {apply(op, a.low, b.low), apply(op, a.high, b.high)}; }
Bounds reversed(Bounds a) { return {a.high, a.low}; }

// Bounds are wider than the values, so they can leave a function's domain where the values do not.
Bounds within(Interval domain, Bounds a) {
  return {std::isfinite(domain.low) ? max(a.low, literal(a.low, domain.low)) : a.low,
          std::isfinite(domain.high) ? min(a.high, literal(a.low, domain.high)) : a.high};
}

Bounds magnitude(Bounds a) { return {max(max(a.low, -a.high), literal(a.low, 0)), max(-a.low, a.high)}; }

Bounds scaled(Expr factor, Bounds a) {
  const Bounds products{factor * a.low, factor * a.high};
  if (const auto value = factor.constant()) return *value < 0 ? reversed(products) : products;
  return hull(products.low, products.high);
}

Bounds product(Bounds a, Bounds b) {
  if (b.low == b.high) std::swap(a, b);
  return a.low == a.high ? scaled(a.low, b) : hull(scaled(a.low, b), scaled(a.high, b));
}

Bounds inverse(Bounds a) {
  if (a.low == a.high) return {1 / a.low, 1 / a.low};
  const Expr excludes_zero = apply(Op::less, literal(a.low, 0), magnitude(a).low);
  return choose(excludes_zero, {1 / a.high, 1 / a.low}, everything(a.low));
}

Bounds power(Bounds base, Bounds exponent) {
  if (exponent.low != exponent.high)
    return choose(apply(Op::less, base.low, literal(base.low, 0)), everything(base.low),
                  at_ends(Op::exp, product(exponent, at_ends(Op::log, base))));
  const auto whole = small_integer(exponent.low);
  if (whole && *whole < 0) return inverse(power(base, {-exponent.low, -exponent.low}));
  if (whole) return at_ends(Op::power, *whole % 2 == 0 ? magnitude(base) : base, exponent);
  // On either side of 0 a power is monotonic, where it exists; min and max pass over the NaN where it does
  // not.
  const Expr nearest_zero =
      apply(Op::power, max(base.low, min(base.high, literal(base.low, 0))), exponent.low);
  const Bounds ends = at_ends(Op::power, base, exponent);
  return hull(hull(ends.low, ends.high), {nearest_zero, nearest_zero});
}

// By Taylor's theorem about the middle, since the second derivative is at most 1.
Bounds wave(Op op, Bounds a) {
  const Expr middle = 0.5 * (a.low + a.high), radius = 0.5 * (a.high - a.low);
  const Expr slope = apply(Op::abs, apply(op == Op::sin ? Op::cos : Op::sin, middle));
  const Expr reach = radius * (slope + 0.5 * radius);
  return {max(apply(op, middle) - reach, literal(middle, -1)),
          min(apply(op, middle) + reach, literal(middle, 1))};
}

// Away from its cut, the angle is extreme at corners.
Bounds angle(Bounds y, Bounds x) {
  const auto along = [&](Expr side) {
    return hull(apply(Op::atan2, y.low, side), apply(Op::atan2, y.high, side));
  };
  const Expr avoids_cut = apply(Op::less, literal(x.low, 0), max(x.low, magnitude(y).low));
  return choose(avoids_cut, hull(along(x.low), along(x.high)),
                {literal(x.low, -std::numbers::pi), literal(x.low, std::numbers::pi)});
}

// On the positive axis the gamma function and its logarithm have one minimum.
Bounds gamma_function(Op op, Bounds a) {
  constexpr double place_of_minimum = 1.4616321449683623;
  const Expr lowest = apply(op, max(a.low, min(a.high, literal(a.low, place_of_minimum))));
  return choose(apply(Op::less, literal(a.low, 0), a.low), {lowest, max(apply(op, a.low), apply(op, a.high))},
                everything(a.low));
}

// The middle of the vector goes through the matrix, and its radius through the matrix's magnitudes.
Bounds of_product(Expr node, Bounds vector) {
  const auto with = [&](const auto& map, Expr side) { return map(node, [&](Expr) { return side; }); };
  const Expr sum = with(map_linearly, vector.high) + with(map_linearly, vector.low),
             width = with(map_magnitudes, vector.high) - with(map_magnitudes, vector.low);
  return {0.5 * (sum - width), 0.5 * (sum + width)};
}

Bounds of_past(Expr node, Bounds time) {
  if (time.low.constant()) return everything(node);
  const Expr first = apply(Op::past, node[0], time.low, node[2]);
  return {apply(Op::past_bound, first, time.high, literal(node, -1)),
          apply(Op::past_bound, first, time.high, literal(node, 1))};
}

}  // namespace

Bounds enclose_node(Expr node, const ExprMap<Bounds>& known) {
  const Op op = node.op();
  if (is_indexing(node))
    return {map_linearly(node, [&](Expr e) { return known.at(e).low; }),
            map_linearly(node, [&](Expr e) { return known.at(e).high; })};
  const Bounds a = within(traits(op).domain, known.at(node[0])), b = known.at(node.operands().back());
  const bool is_unary = node.operands().size() == 1;
  switch (traits(op).monotonicity) {
    case Monotonicity::rising: return is_unary ? at_ends(op, a) : at_ends(op, a, b);
    case Monotonicity::falling: return at_ends(op, reversed(a));
    case Monotonicity::rising_in_magnitude:
      return is_unary ? at_ends(op, magnitude(a)) : at_ends(op, magnitude(a), magnitude(b));
    case Monotonicity::none: break;
  }
  using enum Op;
  switch (op) {
    case subtract: return at_ends(op, a, reversed(b));
    case less:
    case less_equal: return at_ends(op, reversed(a), b);
    case multiply: return node[0] == node[1] ? at_ends(op, magnitude(a), magnitude(a)) : product(a, b);
    case divide: return product(a, inverse(b));
    case Op::power: return symbolic::power(a, b);
    case select:
    case blend: return choose(a.low, known.at(node[1]), choose(a.high, hull(known.at(node[1]), b), b));
    case sin:
    case cos: return wave(op, a);
    case tan: return product(wave(sin, a), inverse(wave(cos, a)));
    case atan2: return angle(a, b);
    case Op::dot: return of_product(node, b);
    case past: return of_past(node, known.at(node[1]));
    case gamma:
    case lgamma: return gamma_function(op, a);
    default: return {literal(node, traits(op).range.low), literal(node, traits(op).range.high)};
  }
}

std::vector<Bounds> enclose(std::span<const Expr> roots, ExprMap<Bounds> known) {
  const auto is_exact = [&](Expr e) { return known.at(e).low == e && known.at(e).high == e; };
  for (const Expr node : post_order(roots))
    if (!known.contains(node))
      known[node] =
          std::ranges::all_of(node.operands(), is_exact) ? Bounds{node, node} : enclose_node(node, known);
  std::vector<Bounds> result;
  for (const Expr root : roots) result.push_back(known.at(root));
  return result;
}

std::vector<Expr> size_of_terms(std::span<const Expr> roots, ExprMap<Expr> sizes) {
  const auto is_term = [](Expr e) {
    using enum Op;
    return e.op() != negate && e.op() != add && e.op() != subtract && e.op() != multiply &&
           e.op() != divide && !is_linear_map(e);
  };
  for (const Expr e : post_order(roots, is_term)) {
    if (is_term(e))
      sizes.try_emplace(e, apply(Op::abs, e));
    else if (is_linear_map(e))
      sizes[e] = map_magnitudes(e, [&](Expr operand) { return sizes.at(operand); });
    else if (e.op() == Op::negate)
      sizes[e] = sizes.at(e[0]);
    else if (e.op() == Op::divide)
      sizes[e] = sizes.at(e[0]) / apply(Op::abs, e[1]);
    else
      sizes[e] = apply(e.op() == Op::multiply ? Op::multiply : Op::add, sizes.at(e[0]), sizes.at(e[1]));
  }
  std::vector<Expr> result(roots.size());
  std::ranges::transform(roots, result.begin(), [&](Expr root) { return sizes.at(root); });
  return result;
}

}  // namespace odec::symbolic
