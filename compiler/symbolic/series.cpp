#include "compiler/symbolic/series.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/matrix.h"
#include "compiler/symbolic/powers.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

// A coefficient of 0 is known to be exactly that, whatever it is multiplied by.
Expr times_or_zero(Expr a, Expr b) { return a.is(0) ? a : b.is(0) ? b : a * b; }
Expr times_or_zero(double a, Expr b) { return times_or_zero(b.graph().constant(a), b); }

// A root has no series at 0. Zeros are right for as long as it stays there, and otherwise they show as an
// error.
Expr inverse_or_zero(Expr e) {
  const Expr zero = e.graph().constant(0);
  return apply(Op::blend, apply(Op::equal, e, zero), zero, 1 / e);
}

template <class Form>
Form plus(Form sum, Expr factor, const Form& more) {
  for (auto term : more) {
    term.weight = factor * term.weight;
    const auto like =
        std::ranges::find_if(sum, [&](const auto& other) { return other.a == term.a && other.b == term.b; });
    if (like == sum.end())
      sum.push_back(term);
    else
      like->weight = like->weight + term.weight;
  }
  return sum;
}

}  // namespace

Series::Series(std::span<const Expr> roots, std::span<const Expr> variables)
    : graph_(&variables.front().graph()) {
  for (const Expr variable : variables) forms_[variable] = {{graph_->constant(1), keep(nullptr)}};
  // The recurrence for a power divides by the base, which may well be 0 under a whole exponent.
  const std::vector<Expr> expanded = expand_whole_powers(expand_products(roots));
  uses_ = count_uses(expanded);
  for (const Expr root : expanded) {
    include(root);
    roots_.push_back(single(root));
  }
  // The chain rule needs these only to the order before.
  while (!partials_.empty()) {
    const Expr partial = partials_.back();
    partials_.pop_back();
    include(partial);
    single(partial);
  }
}

void Series::include(Expr root) {
  for (const Expr node : post_order(std::span(&root, 1), [&](Expr e) { return forms_.contains(e); })) {
    if (forms_.contains(node)) continue;
    const bool varies = std::ranges::any_of(node.operands(), [&](Expr e) { return !forms_.at(e).empty(); });
    forms_[node] = varies ? guarded(node, form_of(node)) : Form{};
    if (uses_[node] > 1) single(node);
  }
}

// What absorbs an overflow, as 1/(1 + exp(x)) does, stays constant for as long as that lasts.
Series::Form Series::guarded(Expr node, Form form) {
  if (grows_exponentially(node)) can_overflow_.insert(node);
  for (int i = 0; i < info(node.op()).arity; ++i) {
    if (!can_overflow_.contains(node[i])) continue;
    can_overflow_.insert(node);
    if (!absorbs_overflow(node, i) || traits(node.op()).continuity == Continuity::kink) continue;
    const Expr has_overflowed = apply(Op::equal, apply(Op::abs, node[i]), graph_->constant(INFINITY));
    form = {{graph_->constant(1), keep([=, this] {
               return apply(Op::blend, has_overflowed, graph_->constant(0), newest(form));
             })}};
  }
  return form;
}

// The node as a multiple of one kept series, or with `a` = none.
Series::Term Series::single(Expr node) {
  Form& form = forms_.at(node);
  if (form.empty()) return {graph_->constant(0), none};
  if (form.size() > 1 || form[0].b != none) form = {{graph_->constant(1), keep(form, graph_->constant(1))}};
  return form[0];
}

size_t Series::keep(std::function<Expr()> next) {
  kept_.push_back({std::move(next)});
  return kept_.size() - 1;
}

// Convolutions with a series in common become one, with the sum of the others.
size_t Series::keep(Form form, Expr scale) {
  const size_t index = keep(nullptr);
  for (;;) {
    std::map<size_t, int> counts;
    for (const Term& term : form) {
      if (term.b == none) continue;
      ++counts[term.a];
      if (term.b != term.a) ++counts[term.b];
    }
    const auto most = std::ranges::max_element(counts, {}, &std::pair<const size_t, int>::second);
    if (most == counts.end() || most->second < 2) break;
    const size_t common = most->first;
    Form others;
    std::erase_if(form, [&](const Term& term) {
      const bool has_common = term.b != none && (term.a == common || term.b == common);
      if (has_common) others.push_back({term.weight, term.a + term.b - common});
      return has_common;
    });
    form.push_back({graph_->constant(1), common, keep(others, graph_->constant(1))});
  }
  // The newest coefficients come last, so that most of the sum need not wait for the order before.
  std::ranges::stable_partition(form, [](const Term& term) { return term.b != none; });
  kept_[index].next = [=, this] { return times_or_zero(scale, newest(form)); };
  return index;
}

Series::Form Series::product(Expr a, Expr b) {
  if (forms_.at(a).empty()) return plus({}, a, forms_.at(b));
  if (forms_.at(b).empty()) return plus({}, b, forms_.at(a));
  const Term x = single(a), y = single(b);
  return plus(plus(Form{{x.weight * y.weight, std::min(x.a, y.a), std::max(x.a, y.a)}}, b, Form{x}), a,
              Form{y});
}

// scale*(numerator - correction), where the correction reads the series that is being defined.
Series::Form Series::quotient(Form numerator, const Form& correction, Expr scale) {
  return {{graph_->constant(1), keep(plus(std::move(numerator), graph_->constant(-1), correction), scale)}};
}

// From a u' = p u a', for u = a^p: a[0] u[k] is the sum of ((p + 1) j/k - 1) a[j] u[k - j]. Adding up the
// partial sums from the top gives each term its factor j.
Series::Form Series::power(Expr node, Expr exponent) {
  // A base that is held at 0 needs no series of its own, since the factor below is then 0.
  const Term base = single(node[0].op() == Op::blend && node[0][2].is(0) ? node[0][1] : node[0]);
  const size_t self = kept_.size();
  keep([=, this] {
    Expr plain = graph_->constant(0), weighted = plain;
    for (size_t j = order_ - 1; j > 0; --j) {
      plain = plain + times_or_zero(at(base.a, j), at(self, order_ - j));
      weighted = weighted + plain;
    }
    const Expr sum = (times_or_zero((exponent + 1) / static_cast<double>(order_), weighted) - plain) +
                     times_or_zero(exponent * node, at(base.a, order_));
    return times_or_zero(sum, base.weight * inverse_or_zero(node[0]));
  });
  return {{graph_->constant(1), self}};
}

// From u' = the sum of partial*operand'.
Series::Form Series::by_chain_rule(std::span<const Expr> partials, std::span<const Expr> operands) {
  Form form;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (forms_.at(operands[i]).empty()) continue;
    const Term operand = single(operands[i]);
    const Expr partial = partials_.emplace_back(partials[i]);
    const size_t kept = keep([=, this] {
      Expr sum = graph_->constant(0);
      if (const Form& own = forms_.at(partial); !own.empty()) {
        for (size_t j = 1; j < order_; ++j)
          sum = sum + times_or_zero(times_or_zero(static_cast<double>(j), at(operand.a, j)),
                                    at(own[0].a, order_ - j));
        sum = times_or_zero(own[0].weight * (1 / static_cast<double>(order_)), sum);
      }
      return times_or_zero(operand.weight, sum + times_or_zero(partial, at(operand.a, order_)));
    });
    form.push_back({graph_->constant(1), kept});
  }
  return form;
}

Series::Form Series::form_of(Expr node) {
  const Expr one = graph_->constant(1), a = node[0], b = node.operands().back();
  switch (node.op()) {
    case Op::negate: return plus({}, -one, forms_.at(a));
    case Op::add: return plus(forms_.at(a), one, forms_.at(b));
    case Op::subtract: return plus(forms_.at(a), -one, forms_.at(b));
    case Op::multiply: return product(a, b);
    case Op::divide: {
      if (forms_.at(b).empty()) return plus({}, 1 / b, forms_.at(a));
      const Term divisor = single(b);
      return quotient(forms_.at(a),
                      {{node * divisor.weight, divisor.a}, {divisor.weight, divisor.a, kept_.size()}}, 1 / b);
    }
    case Op::sqrt:
    case Op::hypot: {
      const Form square = node.op() == Op::sqrt ? forms_.at(a) : plus(product(a, a), one, product(b, b));
      return quotient(square, {{one, kept_.size(), kept_.size()}}, 0.5 * inverse_or_zero(node));
    }
    case Op::rsqrt: return power(node, -0.5 * one);
    case Op::cbrt: return power(node, one / 3);
    case Op::power: {
      if (forms_.at(b).empty()) return power(node, b);
      const Expr exponent = b * apply(Op::log, apply(Op::abs, a));
      include(exponent);
      return by_chain_rule(std::array{node}, std::array{exponent});
    }
    case Op::select:
    case Op::blend: {
      const Form then = forms_.at(node[1]), otherwise = forms_.at(b);
      return {{one, keep([=, this] { return apply(node.op(), a, newest(then), newest(otherwise)); })}};
    }
    default: break;
  }
  const OpInfo& op = info(node.op());
  if (!op.partial) return {};
  std::vector<Expr> partials(op.arity);
  for (int i = 0; i < op.arity; ++i) partials[i] = op.partial(node, i);
  return by_chain_rule(partials, node.operands());
}

Expr Series::newest(const Form& form) const {
  Expr sum = graph_->constant(0);
  const auto add = [&](Expr& total, Expr weight, Expr term) {
    total = weight.is(-1) ? total - term : total + times_or_zero(weight, term);
  };
  for (const auto& [weight, a, b] : form) {
    if (b == none) {
      add(sum, weight, at(a, order_));
      continue;
    }
    // A square has each product twice.
    const Expr own = a == b ? 2 * weight : weight;
    const bool joins_sum = own.is(1) || own.is(-1);
    Expr part = graph_->constant(0);
    const auto add_product = [&](size_t j) {
      add(joins_sum ? sum : part, joins_sum ? own : graph_->constant(1),
          times_or_zero(at(a, j), at(b, order_ - j)));
    };
    // From the middle outwards, which is from the oldest to the newest.
    if (order_ % 2 == 0)
      a == b ? add(sum, weight, times_or_zero(at(a, order_ / 2), at(a, order_ / 2)))
             : add_product(order_ / 2);
    for (size_t j = (order_ - 1) / 2; j > 0; --j) {
      add_product(j);
      if (a != b) add_product(order_ - j);
    }
    add(sum, own, part);
  }
  return sum;
}

std::vector<Expr> Series::extend(std::span<const Expr> coefficients) {
  ++order_;
  for (size_t i = 0; i < kept_.size(); ++i)
    kept_[i].coefficients.push_back(i < coefficients.size() ? coefficients[i] : kept_[i].next());
  std::vector<Expr> result;
  result.reserve(roots_.size());
  for (const Term& root : roots_)
    result.push_back(root.a == none ? root.weight : times_or_zero(root.weight, at(root.a, order_)));
  return result;
}

}  // namespace odec::symbolic
