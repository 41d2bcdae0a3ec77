#include "compiler/symbolic/balance.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

constexpr size_t shortest_balanced = 24;

bool is_sum(Expr e) { return e.op() == Op::add || e.op() == Op::subtract || e.op() == Op::fma; }

Expr pairwise(Op op, std::span<const Expr> terms) {
  if (terms.size() == 1) return terms.front();
  // A power of two on the left, so that all but the last parts have one shape.
  const size_t left = std::bit_floor(terms.size() - 1);
  return apply(op, pairwise(op, terms.first(left)), pairwise(op, terms.subspan(left)));
}

Expr pairwise_sum(Graph& graph, std::span<const Expr> terms) {
  return terms.empty() ? graph.constant(0) : pairwise(Op::add, terms);
}

bool is_exactly_associative(Op op) {
  return op == Op::min || op == Op::max || op == Op::logical_and || op == Op::logical_or;
}

void balance_other_chains(std::span<const Expr> roots, const ExprSet& varying, ExprMap<Expr>& definitions) {
  std::vector<Expr> links = post_order(roots);
  std::erase_if(links, [&](Expr e) { return !is_exactly_associative(e.op()) || !varying.contains(e); });
  if (links.size() + 1 < shortest_balanced) return;
  const ExprMap<int> uses = count_uses(roots);
  ExprSet inner;
  for (const Expr top : std::views::reverse(links)) {
    if (inner.contains(top)) continue;
    std::vector<Expr> terms;
    for (std::vector pending{top[0], top[1]}; !pending.empty();) {
      const Expr e = pending.back();
      pending.pop_back();
      if (e.op() != top.op() || !varying.contains(e) || uses.at(e) > 1) {
        terms.push_back(e);
      } else {
        inner.insert(e);
        pending.insert(pending.end(), {e[0], e[1]});
      }
    }
    if (terms.size() < shortest_balanced) continue;
    if (const Expr balanced = pairwise(top.op(), terms); balanced != top) definitions[top] = balanced;
  }
}

}  // namespace

std::vector<LongSum> long_sums(std::span<const Expr> roots, const ExprSet& varying, size_t least_terms) {
  std::vector<Expr> order = post_order(roots);
  std::erase_if(order, [&](Expr e) { return !is_sum(e) || !varying.contains(e); });
  if (order.size() + 1 < least_terms) return {};
  const ExprMap<int> uses = count_uses(roots);
  ExprSet inner;  // links of a chain that ends further up
  std::vector<LongSum> sums;
  for (const Expr top : std::views::reverse(order)) {
    if (inner.contains(top)) continue;
    std::vector<LongSum::Term> terms;
    for (std::vector<std::pair<Expr, bool>> pending{{top, false}}; !pending.empty();) {
      const auto [e, is_subtracted] = pending.back();
      pending.pop_back();
      const bool is_link = e == top || (varying.contains(e) && uses.at(e) == 1);
      if (e.op() == Op::negate && is_link) {
        pending.emplace_back(e[0], !is_subtracted);
      } else if (is_sum(e) && is_link) {
        inner.insert(e);
        pending.emplace_back(e.operands().back(), is_subtracted != (e.op() == Op::subtract));
        e.op() == Op::fma ? terms.push_back({e[0] * e[1], is_subtracted})
                          : void(pending.emplace_back(e[0], is_subtracted));
      } else {
        terms.push_back({e, is_subtracted});
      }
    }
    if (terms.size() >= least_terms) sums.push_back({top, std::move(terms)});
  }
  return sums;
}

std::vector<Expr> balance_long_chains(std::span<const Expr> roots, const ExprSet& varying) {
  ExprMap<Expr> definitions;
  for (const auto& [top, all] : long_sums(roots, varying, shortest_balanced)) {
    std::array<std::vector<Expr>, 2> terms;  // added, and subtracted
    for (const auto& [value, is_subtracted] : all) terms[is_subtracted].push_back(value);
    const Expr balanced = pairwise_sum(top.graph(), terms[0]) - pairwise_sum(top.graph(), terms[1]);
    if (balanced != top) definitions[top] = balanced;
  }
  balance_other_chains(roots, varying, definitions);
  return definitions.empty() ? std::vector(roots.begin(), roots.end())
                             : expand_definitions(roots, definitions);
}

}  // namespace odec::symbolic
