#include "compiler/symbolic/traverse.h"

#include <algorithm>

#include "compiler/support/errors.h"

namespace odec::symbolic {
namespace {

template <class Children>
std::vector<Expr> post_order_by(std::span<const Expr> roots, const Children& children) {
  struct Visit {
    Expr node;
    std::span<const Expr> pending;
  };
  std::vector<Expr> order;
  ExprSet seen;
  std::vector<Visit> path{{.pending = roots}};
  while (!path.empty()) {
    Visit& visit = path.back();
    if (visit.pending.empty()) {
      if (visit.node) order.push_back(visit.node);
      path.pop_back();
      continue;
    }
    const Expr next = visit.pending.front();
    visit.pending = visit.pending.subspan(1);
    if (seen.insert(next).second) path.push_back({next, children(next)});
  }
  return order;
}

std::vector<Expr> look_up(std::span<const Expr> nodes, const ExprMap<Expr>& done) {
  std::vector<Expr> result;
  result.reserve(nodes.size());
  for (const Expr node : nodes) result.push_back(done.at(node));
  return result;
}

}  // namespace

std::vector<Expr> post_order(std::span<const Expr> roots, const std::function<bool(Expr)>& is_leaf) {
  return post_order_by(
      roots, [&](Expr e) { return is_leaf && is_leaf(e) ? std::span<const Expr>{} : e.operands(); });
}

Expr with_operands(Expr node, std::span<const Expr> operands) {
  return std::ranges::equal(operands, node.operands()) ? node : node.graph().apply(node.op(), operands);
}

std::vector<Expr> rewrite(std::span<const Expr> roots, const std::function<Expr(Expr, Expr)>& rule) {
  ExprMap<Expr> done;
  for (const Expr node : post_order(roots))
    done[node] = rule(node, with_operands(node, look_up(node.operands(), done)));
  return look_up(roots, done);
}

std::vector<Expr> expand_definitions(std::span<const Expr> roots, const ExprMap<Expr>& definitions) {
  const auto children = [&](Expr e) {
    return definitions.contains(e) ? std::span(&definitions.at(e), 1) : e.operands();
  };
  ExprMap<Expr> done;
  for (const Expr node : post_order_by(roots, children)) {
    const std::vector<Expr> expanded = look_up(children(node), done);
    done[node] = definitions.contains(node) ? expanded.front() : with_operands(node, expanded);
  }
  return look_up(roots, done);
}

std::vector<Expr> substitute(std::span<const Expr> roots, const ExprMap<Expr>& replacements) {
  return rewrite(roots, [&](Expr original, Expr rebuilt) {
    const auto found = replacements.find(original);
    return found == replacements.end() ? rebuilt : found->second;
  });
}

Expr substitute(Expr root, const ExprMap<Expr>& replacements) {
  return substitute(std::span(&root, 1), replacements).front();
}

ExprSet dependents(std::span<const Expr> roots, const ExprSet& sources) {
  ExprSet found;
  for (const Expr node : post_order(roots))
    if (sources.contains(node) ||
        std::ranges::any_of(node.operands(), [&](Expr e) { return found.contains(e); }))
      found.insert(node);
  return found;
}

ExprMap<int> count_uses(std::span<const Expr> roots) {
  ExprMap<int> uses;
  for (const Expr root : roots) ++uses[root];
  for (const Expr node : post_order(roots))
    for (const Expr operand : node.operands()) ++uses[operand];
  return uses;
}

double evaluate(Expr root, ExprMap<double> values) {
  for (const Expr node : post_order(std::span(&root, 1), [&](Expr e) { return values.contains(e); })) {
    if (values.contains(node)) continue;
    ensure(node.constant() || info(node.op()).evaluate, "a symbol has no value");
    OperandValues operands{};
    std::ranges::transform(node.operands(), operands.begin(), [&](Expr e) { return values.at(e); });
    values[node] = node.constant() ? *node.constant() : info(node.op()).evaluate(operands);
  }
  return values.at(root);
}

}  // namespace odec::symbolic
