#include "compiler/symbolic/pull_back.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>

#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/matrix.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

class ReverseSweep {
 public:
  ReverseSweep(std::span<const WeightedRoot> roots, const ExprSet& variables) {
    std::vector<Expr> tops(roots.size());
    std::ranges::transform(roots, tops.begin(), &WeightedRoot::root);
    varying_ = dependents(tops, variables);
    for (const auto& [root, weight] : roots) add(root, weight, is_selection(weight.op()));
    for (const Expr node : std::views::reverse(varying_.values())) {
      if (products_.contains(node)) pass_through_matrices(node);
      if (!adjoints_.contains(node)) continue;
      if (variables.contains(node))
        gradient[node] = adjoints_.at(node);
      else
        pass_on(node, adjoints_.at(node));
    }
  }

  ExprMap<Expr> gradient;

 private:
  void add(Expr node, Expr term, bool can_vanish) {
    if (!varying_.contains(node) || term.is(0)) return;
    if (const auto [sum, is_new] = adjoints_.try_emplace(node, term); !is_new)
      sum->second = sum->second + term;
    if (can_vanish) can_vanish_.insert(node);
  }

  void pass_on(Expr node, Expr adjoint) {
    const Expr zero = node.graph().constant(0);
    if (node.op() == Op::dot) return products_[node[1]].push_back(node);
    if (is_selection(node.op())) {
      add(node[1], apply(node.op(), node[0], adjoint, zero), true);
      add(node[2], apply(node.op(), node[0], zero, adjoint), true);
      return;
    }
    const OpInfo& op = info(node.op());
    const bool can_vanish = can_vanish_.contains(node);
    for (int i = 0; op.partial && i < op.arity; ++i) {
      if (!varying_.contains(node[i])) continue;
      Expr partial = op.partial(node, i);
      if (can_vanish && !partial.operands().empty()) {
        const Expr is_finite = apply(Op::less, apply(Op::abs, partial), zero + INFINITY);
        partial = apply(Op::blend, apply(Op::logical_or, is_finite, apply(Op::not_equal, adjoint, zero)),
                        partial, zero);
      }
      add(node[i], partial * adjoint, can_vanish || absorbs_overflow(node, i));
    }
  }

  // The rows of one matrix that read the vector give one product with the transpose.
  void pass_through_matrices(Expr vector) {
    Graph& graph = vector.graph();
    std::map<std::tuple<size_t, bool, bool>, std::vector<Expr>> by_matrix;
    for (const Expr product : products_.at(vector)) {
      const MatrixRow row = row_of(product);
      std::vector<Expr>& weights = by_matrix[{row.matrix, row.is_transposed, row.is_absolute}];
      weights.resize(std::max(weights.size(), row.row + 1), graph.constant(0));
      weights[row.row] = adjoints_.at(product);
    }
    for (const auto& [matrix, weights] : by_matrix) {
      const auto [number, is_transposed, is_absolute] = matrix;
      const Expr weighted = make_vector(graph, weights);
      for (const auto& [place, value] : components_of(vector))
        if (varying_.contains(value))
          add(value, dot({number, place, !is_transposed, is_absolute}, weighted), false);
    }
  }

  ExprSet varying_;  // in post order
  ExprMap<Expr> adjoints_;
  ExprSet can_vanish_;                   // nodes whose adjoint is 0 where their own slope need not be finite
  ExprMap<std::vector<Expr>> products_;  // of each vector
};

}  // namespace

ExprMap<Expr> pull_back(std::span<const WeightedRoot> roots, const ExprSet& variables) {
  return ReverseSweep(roots, variables).gradient;
}

}  // namespace odec::symbolic
