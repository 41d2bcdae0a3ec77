#include "compiler/symbolic/net_fluxes.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "compiler/symbolic/arrays.h"
#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/powers.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

// The search is quadratic in the length of a sum; longer ones are dense couplings, not reactions.
constexpr size_t longest_sum = 256;
constexpr size_t most_factors = 32;
// Two ratios are the same if they differ by no more than the rounding of a few literals.
constexpr double ratio_rounding = 0x1p-50;
// A sum's share of a net flux is a stoichiometric number or a ratio of volumes, and must be in f32's range.
constexpr double largest_share = 1e30;

bool is_additive(Expr e) { return e.op() == Op::add || e.op() == Op::subtract || e.op() == Op::negate; }

struct FluxTerm {
  Expr value;          // with its sign in the sum; null once it is netted
  double coefficient;  // the product of its literal factors
  size_t monomial;     // the number of the product of the others
};

struct Balance {
  Expr node;
  std::vector<FluxTerm> terms;
  bool is_changed = false;
};

// Two terms of one sum.
struct OpposingPair {
  double ratio;
  size_t sum;
  size_t first;
  size_t second;
};

class FluxNetter {
 public:
  FluxNetter(std::span<const Expr> rates, std::span<const Expr> variables) : uses_(count_uses(rates)) {
    Facts facts(variables);
    // Only sums that the rates are linear in are balances of fluxes.
    ExprSet reached(rates.begin(), rates.end());
    for (size_t i = 0; i < reached.size(); ++i) {
      const Expr e = reached.values()[i];
      if (!facts.varies(e)) continue;
      if (is_additive(e)) {
        for (const Expr term : add_sum(e)) reached.insert(term);
      } else if (e.op() == Op::multiply || e.op() == Op::divide) {
        if (e.op() == Op::divide || !facts.varies(e[1])) reached.insert(e[0]);
        if (e.op() == Op::multiply && !facts.varies(e[0])) reached.insert(e[1]);
      }
    }
  }

  ExprMap<Expr> netted_sums() {
    for (const std::vector<OpposingPair>& group : opposing_pairs()) net(group);
    ExprMap<Expr> definitions;
    for (const Balance& sum : sums_) {
      if (!sum.is_changed) continue;
      Expr total = sum.node.graph().constant(0);
      for (const FluxTerm& term : sum.terms)
        if (term.value) total = total + term.value;
      if (total != sum.node) definitions[sum.node] = total;
    }
    return definitions;
  }

 private:
  // Returns its terms without their signs. A part that others use too stays whole.
  std::vector<Expr> add_sum(Expr node) {
    Balance sum{node};
    std::vector<Expr> leaves;
    for (std::vector<std::pair<Expr, bool>> pending{{node, false}}; !pending.empty();) {
      const auto [e, is_subtracted] = pending.back();
      pending.pop_back();
      if (is_additive(e) && (e == node || e.op() == Op::negate || uses_.at(e) == 1)) {
        pending.emplace_back(e.operands().back(), is_subtracted != (e.op() != Op::add));
        if (e.op() != Op::negate) pending.emplace_back(e[0], is_subtracted);
      } else {
        leaves.push_back(e);
        sum.terms.push_back(term_of(is_subtracted ? -e : e));
      }
    }
    if (sum.terms.size() <= longest_sum) sums_.push_back(std::move(sum));
    return leaves;
  }

  FluxTerm term_of(Expr value) {
    double coefficient = 1;
    std::map<size_t, long> exponents;
    size_t visited = 0;
    for (std::vector<std::pair<Expr, long>> pending{{value, 1}}; !pending.empty();) {
      const auto [e, exponent] = pending.back();
      pending.pop_back();
      const bool may_split = ++visited <= most_factors;
      if (const std::optional<double> literal = e.constant()) {
        coefficient *= std::pow(*literal, exponent);
      } else if (may_split && e.op() == Op::negate) {
        pending.insert(pending.end(), {{e.graph().constant(-1), exponent}, {e[0], exponent}});
      } else if (may_split && (e.op() == Op::multiply || e.op() == Op::divide)) {
        pending.insert(pending.end(),
                       {{e[0], exponent}, {e[1], e.op() == Op::divide ? -exponent : exponent}});
      } else if (may_split && e.op() == Op::power && std::abs(exponent) == 1 && small_integer(e[1])) {
        pending.emplace_back(e[0], exponent * std::lround(e[1].constant().value_or(0)));
      } else {
        exponents[factors_.try_emplace(e, factors_.size()).first->second] += exponent;
      }
    }
    return {value, coefficient, monomials_.try_emplace(exponents, monomials_.size()).first->second};
  }

  // Groups of pairs with the same monomials and the same ratio, the largest group first.
  std::vector<std::vector<OpposingPair>> opposing_pairs() {
    std::map<std::pair<size_t, size_t>, std::vector<OpposingPair>> by_monomials;
    for (size_t s = 0; s < sums_.size(); ++s) {
      std::vector<FluxTerm>& terms = sums_[s].terms;
      for (size_t i = 0; i < terms.size(); ++i) {
        for (size_t j = 0; j < terms.size(); ++j) {
          const double ratio = terms[j].coefficient / terms[i].coefficient;
          if (!terms[i].value || !terms[j].value || !std::isnormal(ratio) || ratio > 0) continue;
          if (terms[i].monomial < terms[j].monomial)
            by_monomials[{terms[i].monomial, terms[j].monomial}].push_back({ratio, s, i, j});
          if (terms[i].monomial == terms[j].monomial && ratio == -1) {
            terms[i].value = terms[j].value = {};
            sums_[s].is_changed = true;
          }
        }
      }
    }
    std::vector<std::vector<OpposingPair>> groups;
    for (auto& [_, pairs] : by_monomials) {
      std::ranges::stable_sort(pairs, {}, &OpposingPair::ratio);
      for (auto first = pairs.begin(), last = first; first != pairs.end(); first = last) {
        last = std::find_if(first, pairs.end(), [&](const OpposingPair& pair) {
          return pair.ratio > first->ratio * (1 - ratio_rounding);
        });
        if (last - first > 1) groups.emplace_back(first, last);
      }
    }
    std::ranges::stable_sort(groups, std::greater(), &std::vector<OpposingPair>::size);
    return groups;
  }

  void net(std::vector<OpposingPair> group) {
    const auto is_taken = [&](const OpposingPair& pair) {
      return !sums_[pair.sum].terms[pair.first].value || !sums_[pair.sum].terms[pair.second].value;
    };
    std::erase_if(group, is_taken);
    // Sums of just the two terms are as good as netted.
    const auto has_more = [&](const OpposingPair& pair) { return sums_[pair.sum].terms.size() > 2; };
    if (group.size() < 2 || std::ranges::none_of(group, has_more)) return;

    const FluxTerm model = sums_[group[0].sum].terms[group[0].first];
    const Expr flux = model.value + sums_[group[0].sum].terms[group[0].second].value;
    for (const OpposingPair& pair : group) {
      Balance& sum = sums_[pair.sum];
      const double share = sum.terms[pair.first].coefficient / model.coefficient;
      if (is_taken(pair) || std::abs(std::log(std::abs(share))) > std::log(largest_share)) continue;
      sum.terms[pair.second].value = sum.terms[pair.first].value = {};
      sum.terms.push_back({share * flux});
      sum.is_changed = true;
    }
  }

  ExprMap<int> uses_;
  ExprMap<size_t> factors_;
  std::map<std::map<size_t, long>, size_t> monomials_;
  std::vector<Balance> sums_;
};

}  // namespace

std::vector<Expr> net_fluxes(std::span<const Expr> rates, std::span<const Expr> variables) {
  return rewrite_formulas(
      rates, {variables.begin(), variables.end()}, [](std::span<const Expr> formulas, const ExprSet& moving) {
        return expand_definitions(formulas, FluxNetter(formulas, moving.values()).netted_sums());
      });
}

}  // namespace odec::symbolic
