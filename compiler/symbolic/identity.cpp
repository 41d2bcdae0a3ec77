#include "compiler/symbolic/identity.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/symbolic/powers.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

// Past this many terms in one product, the attempt is given up.
constexpr size_t most_terms = 4096;
// Of a literal, and of one operation.
constexpr double rounding = 0x1p-53;

struct Coefficient {
  double value = 0;
  double error = 0;  // a running bound, to first order
};

using Monomial = std::vector<size_t>;  // the sorted numbers of its atoms, with repeats
using Polynomial = std::map<Monomial, Coefficient>;

struct RationalFunction {
  Polynomial numerator;
  Polynomial denominator;
};

void add_term(Polynomial& sum, const Monomial& monomial, Coefficient term) {
  Coefficient& total = sum[monomial];
  total.value += term.value;
  total.error += term.error + rounding * std::abs(total.value);
}

class Expansion {
 public:
  bool is_zero(Expr root) {
    const auto is_atom = [](Expr e) {
      return e.op() != Op::negate && e.op() != Op::add && e.op() != Op::subtract && e.op() != Op::multiply &&
             e.op() != Op::divide;
    };
    for (const Expr node : post_order(std::span(&root, 1), is_atom)) {
      forms_[node] = is_atom(node) ? of_atom(node) : of_operation(node);
      if (!is_sound_) return false;
    }
    const auto vanishes = [](const auto& term) {
      return std::abs(term.second.value) <= 2 * term.second.error;
    };
    return std::ranges::all_of(forms_.at(root).numerator, vanishes) &&
           !std::ranges::all_of(forms_.at(root).denominator, vanishes);
  }

 private:
  RationalFunction of_atom(Expr atom) {
    const Polynomial one{{{}, {1, 0}}};
    const std::optional<double> value = atom.constant();
    if (!value) return {{{{forms_.size()}, {1, 0}}}, one};
    is_sound_ = is_sound_ && std::isfinite(*value);
    return {*value == 0 ? Polynomial{} : Polynomial{{{}, {*value, rounding * std::abs(*value)}}}, one};
  }

  RationalFunction of_operation(Expr node) {
    const auto& [p, q] = forms_.at(node[0]);
    const auto& [r, s] = forms_.at(node.operands().back());
    switch (node.op()) {
      case Op::negate: return {sum({}, -1, p), q};
      case Op::multiply: return {product(p, r), product(q, s)};
      case Op::divide: return {product(p, s), product(q, r)};
      default: return {sum(product(p, s), node.op() == Op::add ? 1 : -1, product(r, q)), product(q, s)};
    }
  }

  Polynomial sum(Polynomial total, double sign, const Polynomial& more) {
    for (const auto& [monomial, term] : more) {
      add_term(total, monomial, {sign * term.value, term.error});
      is_sound_ = is_sound_ && std::isfinite(total.at(monomial).error);
    }
    return total;
  }

  Polynomial product(const Polynomial& a, const Polynomial& b) {
    Polynomial total;
    is_sound_ = is_sound_ && a.size() * b.size() <= most_terms;
    if (!is_sound_) return total;
    for (const auto& [left, x] : a) {
      for (const auto& [right, y] : b) {
        Monomial monomial;
        std::ranges::merge(left, right, std::back_inserter(monomial));
        const double value = x.value * y.value;
        // An underflow would pass for a cancellation.
        is_sound_ = is_sound_ && monomial.size() <= most_terms &&
                    (std::isnormal(value) || x.value == 0 || y.value == 0);
        add_term(
            total, monomial,
            {value, std::abs(x.value) * y.error + std::abs(y.value) * x.error + rounding * std::abs(value)});
      }
    }
    return total;
  }

  ExprMap<RationalFunction> forms_;
  bool is_sound_ = true;
};

}  // namespace

bool is_provably_equal(Expr a, Expr b) {
  if (a == b) return true;
  // As a difference of two literals it would fold, and lose their sizes.
  const Expr weight = a.graph().symbol("weight");
  return Expansion().is_zero(expand_whole_powers(std::array{weight * a - weight * b}).front());
}

double value_at_sample_point(Expr e) {
  const auto is_free = [](Expr node) { return !node.constant() && !info(node.op()).evaluate; };
  ExprMap<double> values;
  for (const Expr node : post_order(std::span(&e, 1), is_free))
    if (is_free(node)) values[node] = 0.5 + std::ldexp(static_cast<double>(node.hash()), -64);
  return evaluate(e, std::move(values));
}

}  // namespace odec::symbolic
