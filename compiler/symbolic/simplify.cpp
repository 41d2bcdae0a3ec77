// Each node becomes a fixed coefficient times a varying core. A coefficient moves up through products until a
// sum takes it into an fma or a function has to see it.
#include "compiler/symbolic/simplify.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

#include "compiler/symbolic/angles.h"
#include "compiler/symbolic/arrays.h"
#include "compiler/symbolic/exponentials.h"
#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/powers.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

bool is_arithmetic(Expr e) {
  const Op op = e.op();
  return op == Op::negate || op == Op::add || op == Op::subtract || op == Op::multiply || op == Op::divide ||
         op == Op::power;
}

// It jumps, or it has a value at the very edge of its domain and none beyond.
bool is_sensitive_to_last_bit(Expr e) {
  const OpInfo& op = info(e.op());
  if (op.traits.continuity == Continuity::jump) return true;
  return has_limited_domain(e) && (e.op() == Op::power || std::isfinite(op.evaluate({domain_of(e).low})));
}

// The nodes whose last bit reaches a sensitive operation. A blend is the same on both sides, so its condition
// is not one. The phase of a wave is exempt, since it is better reduced than left as written.
ExprSet exact_nodes(std::span<const Expr> roots, const ExprSet& varying, Rounding rounding) {
  ExprSet exact, lenient;
  if (rounding == Rounding::as_written) exact.insert(roots.begin(), roots.end());
  const std::vector<Expr> order = post_order(roots, [&](Expr e) { return !varying.contains(e); });
  for (const Expr node : std::views::reverse(order)) {
    if (node.op() == Op::blend) lenient.insert(node[0]);
    const bool passes_on = exact.contains(node) && traits(node.op()).growth != Growth::periodic;
    if (passes_on || (is_sensitive_to_last_bit(node) && !lenient.contains(node)))
      exact.insert(node.operands().begin(), node.operands().end());
  }
  return exact;
}

// Whether the product of two fixed factors can stand for both, whatever a run's values are. Two parameters
// may be out of range together where the formula, which applies them one by one, is not.
bool can_gather(Expr a, Expr b) {
  const auto is_sign = [](Expr e) { return e.is(1) || e.is(-1); };
  return is_sign(a) || is_sign(b) || is_normal_in_f32((a * b).constant().value_or(0));
}

struct Scaled {
  Expr coefficient;
  Expr core;

  bool is_unit() const { return coefficient.is(1) || coefficient.is(-1); }
  Scaled operator-() const { return {coefficient.op() == Op::negate ? coefficient[0] : -coefficient, core}; }
};

Expr signed_product(Expr a, Expr b) {
  // Signs move outwards, where they are free, so that a product and its negative share their work.
  if (a.op() == Op::negate) return -signed_product(a[0], b);
  if (b.op() == Op::negate) return -signed_product(a, b[0]);
  return a * b;
}

class Simplifier {
 public:
  Simplifier(std::span<const Expr> roots, const ExprSet& variables, Expr time, Rounding rounding)
      : graph_(time.graph()),
        varying_(dependents(roots, variables)),
        uses_(count_uses(roots)),
        exact_(exact_nodes(roots, varying_, rounding)),
        in_time_(std::array{time}) {
    for (const Expr variable : variables)
      if (variable != time) in_time_.add_variable(variable, Facts::not_polynomial);
    for (const Expr node : post_order(roots, [&](Expr e) { return is_fixed(e); }))
      done_[node] = is_fixed(node) ? Scaled{node, number(1)} : visit(node);
  }

  Expr value(Expr node) const { return signed_product(done_.at(node).coefficient, done_.at(node).core); }

 private:
  Expr number(double value) const { return graph_.constant(value); }
  Scaled plain(Expr e) const {
    return e.op() == Op::negate ? Scaled{number(-1), e[0]} : Scaled{number(1), e};
  }
  bool is_fixed(Expr node) const { return !varying_.contains(node); }

  Scaled visit(Expr node) {
    if (node.op() == Op::negate) return -done_.at(node[0]);
    if (node.op() == Op::subtract)
      if (const auto mirror = differences_.find(node[1] + node[0]);
          mirror != differences_.end() && mirror->second != node &&
          exact_.contains(node) == exact_.contains(mirror->second))
        return -done_.at(mirror->second);
    if (node.op() == Op::subtract) differences_[node[1] + node[0]] = node;
    if (exact_.contains(node) && is_arithmetic(node)) return plain(exactly(node));
    switch (node.op()) {
      case Op::add: return sum(node[0], node[1], false);
      case Op::subtract: return sum(node[0], node[1], true);
      case Op::multiply: return product(done_.at(node[0]), done_.at(node[1]));
      case Op::divide: return product(done_.at(node[0]), inverse(node[1]));
      case Op::power: return power(node);
      case Op::sin:
      case Op::cos:
        return in_time_.degree(node[0]) == 1 ? plain(wave_in_time(node)) : with_sign_outside(node);
      default:
        return traits(node.op()).parity == Parity::none ? plain(as_written(node)) : with_sign_outside(node);
    }
  }

  Expr as_written(Expr node) const {
    std::vector<Expr> operands;
    for (const Expr operand : node.operands()) operands.push_back(value(operand));
    return with_operands(node, operands);
  }

  // So that the two directions of a coupling share one call.
  Scaled with_sign_outside(Expr node) const {
    const Scaled argument = plain(value(node[0]));
    return {traits(node.op()).parity == Parity::even ? number(1) : argument.coefficient,
            apply(node.op(), argument.core)};
  }

  // The same for the operands' negatives, and with no cancellation that fusing could disturb.
  Expr exactly(Expr node) const {
    if (node.op() == Op::power) {
      // Products and square roots are exact wherever the power is a number that the type can hold.
      const std::optional<long> halves = small_integer(2 * node[1]), whole = small_integer(node[1]);
      if (whole) return whole_power(done_.at(node[0]), *whole);
      return halves ? expand_integer_power(apply(Op::sqrt, value(node[0])), *halves) : as_written(node);
    }
    const Expr a = value(node[0]), b = value(node[1]);
    const auto is_square = [](Expr e) { return e.op() == Op::multiply && e[0] == e[1]; };
    if (node.op() == Op::add) {
      // In the order of the simplified terms, so that the distance from i to j is that from j to i.
      const Expr sum = a + b;
      for (int i = 0; sum.op() == Op::add && i < 2; ++i)
        if (const Expr term = sum[i], rest = sum[1 - i];
            is_square(term) && (is_square(rest) || rest.op() == Op::fma))
          return apply(Op::fma, term[0], term[0], rest);
    }
    return node.op() == Op::multiply ? signed_product(a, b) : as_written(node);
  }

  static Expr whole_power(Scaled base, long exponent) {
    if (!base.is_unit()) return expand_integer_power(signed_product(base.coefficient, base.core), exponent);
    const Expr magnitude = expand_integer_power(base.core, exponent);
    return exponent % 2 == 0 ? magnitude : signed_product(base.coefficient, magnitude);
  }

  Scaled inverse(Expr node) const {
    const Scaled& divisor = done_.at(node);
    if (is_fixed(node)) return {1 / node, number(1)};
    // As a gate's rate is divided by τ = 1/(α + β).
    if (divisor.core.op() == Op::reciprocal &&
        is_normal_in_f32(1 / divisor.coefficient.constant().value_or(0)))
      return {1 / divisor.coefficient, divisor.core[0]};
    if (divisor.is_unit()) return {divisor.coefficient, apply(Op::reciprocal, divisor.core)};
    return plain(apply(Op::reciprocal, value(node)));
  }

  // A coefficient is applied before two cores meet, since their product alone may be out of range.
  Scaled product(Scaled a, Scaled b) const {
    if (a.core.is(1)) std::swap(a, b);
    const Expr left = signed_product(a.coefficient, a.core);
    if (!b.core.is(1)) return plain(signed_product(left, signed_product(b.coefficient, b.core)));
    if (can_gather(a.coefficient, b.coefficient))
      return {signed_product(a.coefficient, b.coefficient), a.core};
    const Scaled inner = plain(left);
    return {signed_product(inner.coefficient, b.coefficient), inner.core};
  }

  // The two factors of a term that a sum can take into an fma. A product that others use too stays whole, so
  // that it cancels exactly between them.
  std::optional<std::pair<Expr, Expr>> fusable(Expr node, bool negated) const {
    const Scaled term = negated ? -done_.at(node) : done_.at(node);
    if (is_fixed(node) || exact_.contains(node)) return std::nullopt;
    const bool is_product = term.core.op() == Op::multiply && uses_.at(node) == 1 && !is_shared_below(node);
    if (!term.is_unit() && uses_.at(node) == 1) return std::pair(term.coefficient, term.core);
    if (term.is_unit() && is_product)
      return std::pair(signed_product(term.coefficient, term.core[0]), term.core[1]);
    return std::nullopt;
  }

  bool is_shared_below(Expr node) const {
    return node.op() == Op::negate && (uses_.at(node[0]) > 1 || is_shared_below(node[0]));
  }

  Scaled sum(Expr a, Expr b, bool subtracts) const {
    const Expr right = subtracts ? -value(b) : value(b);
    const auto first = fusable(a, false), second = fusable(b, subtracts);
    // The order of a sum's terms depends on their leaves, and the elements of an array must come out alike.
    const auto form = [](const std::pair<Expr, Expr>& term) {
      const Op left = term.first.op(), right = term.second.op();
      return std::tuple(std::min(left, right), std::max(left, right), term.first.constant().value_or(0));
    };
    if (!subtracts && first && second && form(*second) < form(*first)) return sum(b, a, false);
    if (second && value(a) != -right) return plain(apply(Op::fma, second->first, second->second, value(a)));
    if (first && value(a) != -right) return plain(apply(Op::fma, first->first, first->second, right));
    return plain(value(a) + right);
  }

  Scaled power(Expr node) const {
    const Expr base = value(node[0]), exponent = node[1];
    if (const auto whole = small_integer(exponent)) {
      const Scaled magnitude = plain(whole_power(done_.at(node[0]), std::abs(*whole)));
      return *whole > 0 ? magnitude : Scaled{magnitude.coefficient, apply(Op::reciprocal, magnitude.core)};
    }
    if (const auto halves = small_integer(2 * exponent)) {
      if (*halves > 0) return plain(expand_integer_power(base, *halves / 2) * apply(Op::sqrt, base));
      return plain(expand_integer_power(apply(Op::rsqrt, base), -*halves));
    }
    if (!is_fixed(exponent)) return plain(as_written(node));

    const Expr if_negative = apply(Op::power, number(-1), exponent);
    if (std::isnan(if_negative.constant().value_or(0)))
      return plain(apply(Op::exp2, exponent * apply(Op::log2, base)));
    const Expr magnitude = apply(Op::exp2, exponent * apply(Op::log2, apply(Op::abs, base)));
    const Expr signed_power =
        apply(Op::blend, apply(Op::less, base, number(0)), if_negative * magnitude, magnitude);
    return plain(apply(Op::blend, exponent, signed_power, number(1)));
  }

  // Whole turns are taken off while the phase still has the precision of time.
  Expr wave_in_time(Expr node) const {
    const Scaled& phase = done_.at(node[0]);
    const Expr turns = signed_product(phase.coefficient / (2 * std::numbers::pi), phase.core);
    return apply(node.op() == Op::sin ? Op::sinpi : Op::cospi, 2 * (turns - apply(Op::floor, turns + 0.5)));
  }

  Graph& graph_;
  ExprSet varying_;
  ExprMap<int> uses_;
  ExprSet exact_;
  Facts in_time_;
  ExprMap<Expr> differences_;  // a - b, found by a + b
  ExprMap<Scaled> done_;
};

std::vector<Expr> simplify_formulas(std::span<const Expr> roots, const ExprSet& variables, Expr time,
                                    Rounding rounding) {
  const auto inexact = [&](std::span<const Expr> of, const ExprSet& varying) {
    const ExprSet exact = exact_nodes(of, varying, rounding);
    ExprSet nodes;
    for (const Expr node : varying)
      if (!exact.contains(node)) nodes.insert(node);
    return nodes;
  };
  std::vector<Expr> result = share_exponentials(roots, inexact(roots, dependents(roots, variables)));
  const ExprSet varying = dependents(result, variables);
  result = share_angles(result, varying, inexact(result, varying));
  const Simplifier simplifier(result, variables, time, rounding);
  for (Expr& root : result) root = simplifier.value(root);
  return result;
}

}  // namespace

std::vector<Expr> simplify(std::span<const Expr> roots, const ExprSet& variables, Expr time,
                           Rounding rounding) {
  return rewrite_formulas(roots, variables, [&](std::span<const Expr> formulas, const ExprSet& moving) {
    return simplify_formulas(formulas, moving, time, rounding);
  });
}

}  // namespace odec::symbolic
