// A product is taken apart into factors. Where one is g(u) for a function g with a simple zero at 0, and a
// factor on the other side of the bar vanishes with u, the two become u/g(u) or g(u)/u, written as a series
// near 0. Away from 0 the product stays as written.
#include "compiler/symbolic/singularities.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/symbolic/arrays.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/identity.h"
#include "compiler/symbolic/powers.h"
#include "compiler/symbolic/series.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

// Formulas of interest are small; these bounds keep the search linear in the size of a model.
constexpr size_t most_vanishing_factors = 24;
constexpr size_t most_nodes = 200;

struct Fraction {
  std::vector<Expr> above;
  std::vector<Expr> below;
};

// 1 - cos(u) is 2 sin(u/2)^2, and 1 - cosh(u) is -2 sinh(u/2)^2. Null for anything else.
Expr as_square(Expr e) {
  if (e.op() != Op::subtract || !(e[0].is(1) || e[1].is(1))) return {};
  const Expr wave = e[e[0].is(1) ? 1 : 0];
  if (wave.op() != Op::cos && wave.op() != Op::cosh) return {};
  const Expr half = apply(wave.op() == Op::cos ? Op::sin : Op::sinh, 0.5 * wave[0]);
  return (e[0].is(1) == (wave.op() == Op::cos) ? 2 : -2) * (half * half);
}

void add_factors(Expr e, std::vector<Expr>& same, std::vector<Expr>& opposite, int depth = 0) {
  const long exponent = e.op() == Op::power ? small_integer(e[1]).value_or(0) : 0;
  const auto descend = [&](Expr part, bool inverts) {
    inverts ? add_factors(part, opposite, same, depth + 1) : add_factors(part, same, opposite, depth + 1);
  };
  if (same.size() + opposite.size() + depth >= most_vanishing_factors) return same.push_back(e);
  if (e.op() == Op::multiply || e.op() == Op::divide) {
    descend(e[0], false);
    descend(e[1], e.op() == Op::divide);
  } else if (e.op() == Op::negate) {
    same.push_back(e.graph().constant(-1));
    descend(e[0], false);
  } else if (exponent != 0 && std::abs(exponent) <= 3) {
    for (long i = 0; i < std::abs(exponent); ++i) descend(e[0], exponent < 0);
  } else if (const Expr square = as_square(e)) {
    descend(square, false);
  } else {
    same.push_back(e);
  }
}

Fraction factorise(Expr e) {
  Fraction fraction;
  add_factors(e, fraction.above, fraction.below);
  return fraction;
}

Expr multiply_out(Graph& graph, const Fraction& fraction) {
  Expr result = graph.constant(1);
  for (const Expr factor : fraction.above) result = result * factor;
  for (const Expr factor : fraction.below) result = result / factor;
  return result;
}

// Stands for scale*function(argument).
struct SimpleZero {
  Op function;
  Expr argument;
  Expr scale;
};

// A term as scale*exp(exponent). Where a base is not positive the exponent is not finite, and so not near 0.
std::pair<Expr, Expr> split_exponential(Expr term) {
  Fraction rest = factorise(term);
  Expr exponent = term.graph().constant(0);
  for (auto* side : {&rest.above, &rest.below}) {
    for (Expr& factor : *side) {
      const bool is_power =
          factor.op() == Op::power && !factor[1].constant() && factor[0].constant().value_or(1) > 0;
      if (factor.op() != Op::exp && !is_power) continue;
      const Expr own = is_power ? apply(Op::log, factor[0]) * factor[1] : factor[0];
      exponent = side == &rest.above ? exponent + own : exponent - own;
      factor = term.graph().constant(1);
    }
  }
  return {multiply_out(term.graph(), rest), exponent};
}

std::optional<SimpleZero> as_difference_of_exponentials(Expr left, Expr right) {
  auto [a, u] = split_exponential(left);
  auto [b, v] = split_exponential(right);
  if (u.is(0) && v.is(0)) return std::nullopt;
  if (u.is(0)) {
    std::tie(a, b) = std::pair(-b, -a);
    std::swap(u, v);
  }
  Expr argument = u - v;
  if (const auto ratio = (a / b).constant(); ratio > 0)
    argument = argument + std::log(*ratio);
  else if (!is_provably_equal(a, b))
    return std::nullopt;
  return SimpleZero{Op::expm1, argument, b * apply(Op::exp, v)};
}

// Whether f(0) = 0 and f'(0) is not, for a smooth function f of one operand.
bool has_simple_zero(Expr call) {
  const OpInfo& op = info(call.op());
  if (op.kind != OpKind::function || op.arity != 1 || !op.partial || op.evaluate({0}) != 0) return false;
  const Expr u = call.graph().symbol("u");
  return std::isnormal(evaluate(op.partial(apply(op.op, u), 0), {{u, 0}}));
}

std::optional<SimpleZero> as_simple_zero(Expr e) {
  const Expr one = e.graph().constant(1);
  if (has_simple_zero(e)) return SimpleZero{e.op(), e[0], one};
  switch (e.op()) {
    case Op::log:
      return SimpleZero{Op::log1p, e[0].op() == Op::add && e[0][0].is(1) ? e[0][1] : e[0] - 1, one};
    case Op::subtract: return as_difference_of_exponentials(e[0], e[1]);
    case Op::add: return as_difference_of_exponentials(e[0], -e[1]);
    default: return std::nullopt;
  }
}

bool is_small(Expr e) {
  size_t entered = 0;
  post_order(std::span(&e, 1), [&](Expr) { return ++entered > most_nodes; });
  return entered <= most_nodes;
}

// e/zero, where the two are proportional as functions of some symbol. The slopes only suggest the ratio.
Expr ratio_of_slopes(Expr e, Expr zero) {
  if (!is_small(e) || !is_small(zero)) return {};
  for (const Expr symbol : post_order(std::span(&zero, 1))) {
    if (symbol.op() != Op::symbol) continue;
    const Expr ratio = differentiate(e, symbol) / differentiate(zero, symbol);
    if (!dependents(std::span(&ratio, 1), {symbol}).contains(ratio) && is_provably_equal(e, ratio * zero))
      return ratio;
  }
  return {};
}

// The Maclaurin coefficients of function(u)/u, or of its reciprocal.
std::vector<double> quotient_series(Op function, bool inverted, size_t terms) {
  Graph graph;
  const Expr u = graph.symbol("u");
  Series series(std::array{apply(function, u)}, std::array{u});
  std::vector<double> direct, inverse;
  for (size_t k = 0; k < terms; ++k) {
    direct.push_back(evaluate(series.extend(std::array{graph.constant(k == 0 ? 1 : 0)}).front(), {{u, 0}}));
    double sum = k == 0 ? 1 : 0;
    for (size_t j = 1; j <= k; ++j) sum -= direct[j] * inverse[k - j];
    inverse.push_back(sum / direct[0]);
  }
  return inverted ? inverse : direct;
}

// Beyond that radius exp(u) - 1 loses only two or three bits, so the model's own formula serves.
double series_radius(Op function) { return function == Op::expm1 ? 0.5 : 0.125; }

// function(u)/u or its reciprocal, within that radius.
Expr series_near_zero(Op function, Expr u, bool inverted, double epsilon) {
  const std::vector<double> coefficients = quotient_series(function, inverted, 20);
  Expr parts[2];  // the even and the odd terms, as polynomials in u^2
  for (size_t k = coefficients.size(); k-- > 0;) {
    const double coefficient =
        std::abs(coefficients[k]) * std::pow(series_radius(function), k) < epsilon ? 0 : coefficients[k];
    Expr& part = parts[k % 2];
    if (part || coefficient != 0)
      part = part ? coefficient + (u * u) * part : u.graph().constant(coefficient);
  }
  return parts[1] ? parts[0] + u * parts[1] : parts[0];
}

class Remover {
 public:
  explicit Remover(double epsilon) : epsilon_(epsilon) {}

  Expr operator()(Expr e) {
    if (e.op() == Op::exprel)
      return quotient(apply(Op::exp, e[0]) - 1, {Op::expm1, e[0], e.graph().constant(1)}, false);
    if (e.op() != Op::multiply && e.op() != Op::divide) return e;
    const Expr guarded = cancelled(e, true);
    if (near_zero_.empty()) return e;
    Expr is_near = e.graph().constant(0);
    for (const Expr condition : near_zero_) is_near = apply(Op::logical_or, is_near, condition);
    const Expr blend = apply(Op::blend, is_near, near_zero_.size() > 1 ? guarded : cancelled(e, false), e);
    as_written_[blend] = e;
    return blend;
  }

 private:
  // The product with its zeros cancelled. Unless each is `guarded`, it holds only near all of them.
  Expr cancelled(Expr product, bool guarded) {
    near_zero_.clear();
    Fraction fraction = factorise(product);
    // A divisor such as R*T/F*(1 - exp(V*F/(R*T))) has had its zero cancelled against F, and still has it in
    // V.
    for (const Expr divisor : std::exchange(fraction.below, {}))
      add_factors(as_written_.contains(divisor) ? as_written_.at(divisor) : divisor, fraction.below,
                  fraction.above);
    while (cancel(fraction.below, fraction.above, true, guarded) ||
           cancel(fraction.above, fraction.below, false, guarded)) {
    }
    return near_zero_.empty() ? product : multiply_out(product.graph(), fraction);
  }

  // value/u, or u/value, where `zero` stands for `value`: a blend of the series near 0 and the quotient.
  Expr quotient(Expr value, const SimpleZero& zero, bool inverted) const {
    const Expr u = zero.argument, series = series_near_zero(zero.function, u, inverted, epsilon_);
    const Expr is_near = apply(Op::less, apply(Op::abs, u), u.graph().constant(series_radius(zero.function)));
    return inverted ? apply(Op::blend, is_near, series / zero.scale, u / value)
                    : apply(Op::blend, is_near, series * zero.scale, value / u);
  }

  // e/zero without the division, or null.
  Expr divide_out(Expr e, Expr zero, int depth = 0) const {
    constexpr int deepest = 4;
    if (e == zero) return e.graph().constant(1);
    if (depth > deepest || e.constant()) return {};
    if (Fraction fraction = factorise(e); fraction.above.size() + fraction.below.size() > 1) {
      for (Expr& factor : fraction.above) {
        if (const Expr divided = divide_out(factor, zero, depth + 1)) {
          factor = divided;
          return multiply_out(e.graph(), fraction);
        }
      }
      return {};
    }
    if (e.op() == Op::add || e.op() == Op::subtract)
      if (const Expr left = divide_out(e[0], zero, depth + 1))
        if (const Expr right = divide_out(e[1], zero, depth + 1)) return apply(e.op(), left, right);
    if (const Expr ratio = ratio_of_slopes(e, zero)) return ratio;
    // As in (exp(2*x) - 1)/(exp(x) - 1).
    const std::optional<SimpleZero> own = as_simple_zero(e);
    const Expr inner = own ? divide_out(own->argument, zero, depth + 1) : Expr{};
    return inner ? inner * quotient(e, *own, false) : Expr{};
  }

  // Cancels a simple zero among `zeros` against one of `others`, on the other side of the bar.
  bool cancel(std::vector<Expr>& zeros, std::vector<Expr>& others, bool zeros_are_below, bool guarded) {
    for (Expr& factor : zeros) {
      const std::optional<SimpleZero> zero = others.empty() ? std::nullopt : as_simple_zero(factor);
      if (!zero) continue;
      // The argument is `part` times the rest of it.
      const Fraction argument = factorise(zero->argument);
      for (size_t i = 0; i < argument.above.size(); ++i) {
        Fraction rest = argument;
        const Expr part = std::exchange(rest.above[i], factor.graph().constant(1));
        for (Expr& other : others) {
          const Expr remainder = part.constant() ? Expr{} : divide_out(other, part);
          if (!remainder) continue;
          const Expr blend = quotient(factor, *zero, zeros_are_below);
          if (blend.op() != Op::blend) continue;
          near_zero_.insert(blend[0]);
          factor = other = factor.graph().constant(1);
          add_factors(remainder, others, zeros);
          zeros.append_range(rest.above);
          others.append_range(rest.below);
          (zeros_are_below ? others : zeros).push_back(guarded ? blend : blend[1]);
          remove_common(zeros, others);
          return true;
        }
      }
    }
    return false;
  }

  // In V*F/(R*T)/(exp(V*F/(R*T)) - 1) all of the argument cancels, and any of its factors may be the zero.
  static void remove_common(std::vector<Expr>& a, std::vector<Expr>& b) {
    std::erase_if(a, [&](Expr factor) {
      const auto twin = std::ranges::find(b, factor);
      const bool is_common = twin != b.end();
      if (is_common) b.erase(twin);
      return is_common;
    });
  }

  double epsilon_;
  ExprMap<Expr> as_written_;  // the product that each result stands for
  ExprSet near_zero_;         // a condition for each zero that the latest product has cancelled
};

}  // namespace

std::optional<ExprelMultiple> as_multiple_of_exprel(Expr e, double epsilon) {
  const bool is_blend_near_zero = e.op() == Op::blend && e[0].op() == Op::less && e[0][0].op() == Op::abs &&
                                  e[0][1].is(series_radius(Op::expm1));
  if (!is_blend_near_zero) return std::nullopt;
  const Expr u = e[0][0][0];
  const std::array series{series_near_zero(Op::expm1, u, false, epsilon),
                          series_near_zero(Op::expm1, u, true, epsilon)};
  Fraction fraction = factorise(e[1]);
  double literal = 1;
  bool has_series = false;
  for (auto* side : {&fraction.above, &fraction.below})
    std::erase_if(*side, [&](Expr factor) {
      const bool is_series = std::ranges::contains(series, factor);
      has_series = has_series || is_series;
      if (factor.constant()) literal *= side == &fraction.above ? *factor.constant() : 1 / *factor.constant();
      return is_series || factor.constant();
    });
  if (!has_series) return std::nullopt;
  return ExprelMultiple{u, literal, multiply_out(e.graph(), fraction)};
}

std::vector<Expr> remove_singularities(std::span<const Expr> roots, double epsilon) {
  return rewrite_formulas(roots, {}, [&](std::span<const Expr> formulas, const ExprSet&) {
    Remover remover(epsilon);
    return rewrite(formulas, [&](Expr, Expr rebuilt) { return remover(rebuilt); });
  });
}

bool may_hide_singularities(std::span<const Expr> roots) {
  // The first has what is hidden anywhere below it. The others have such a factor.
  ExprSet hiding, exponential, vanishing, dividing;
  for (const Expr e : post_order(roots, is_plain_array)) {
    if (is_plain_array(e)) continue;
    const auto any_is = [&](const ExprSet& kind) {
      return std::ranges::any_of(e.operands(), [&](Expr operand) { return kind.contains(operand); });
    };
    const Op op = e.op();
    const bool has_factors = is_indexing(e) || is_masking(e) || op == Op::multiply || op == Op::divide ||
                             op == Op::negate || op == Op::power;
    if (op == Op::numbers || is_indexing(e) || any_is(hiding)) hiding.insert(e);
    if (op == Op::exp || (op == Op::power && !e[1].constant()) || (has_factors && any_is(exponential)))
      exponential.insert(e);
    if ((op == Op::divide && !e[1].constant()) || (op == Op::power && !(e[1].constant() > 0)) ||
        (has_factors && any_is(dividing)))
      dividing.insert(e);
    const bool is_sum = op == Op::add || op == Op::subtract;
    if (has_factors
            ? any_is(vanishing)
            : (is_sum && hiding.contains(e) && any_is(exponential)) || as_square(e) || as_simple_zero(e))
      vanishing.insert(e);
    if (!is_indexing(e) && hiding.contains(e) && vanishing.contains(e) && dividing.contains(e)) return true;
  }
  return false;
}

}  // namespace odec::symbolic
