// Walks over expressions. None of them recurses, so the depth of a graph is no limit.
#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

// Every node under `roots` once, operands before their users. Nodes for which `is_leaf` holds are listed but
// not entered.
std::vector<Expr> post_order(std::span<const Expr> roots, const std::function<bool(Expr)>& is_leaf = {});

// `node` with other operands.
Expr with_operands(Expr node, std::span<const Expr> operands);

// Rebuilds `roots` from the leaves up. `rule` gets each node and its copy over the rewritten operands, and
// returns what takes its place.
std::vector<Expr> rewrite(std::span<const Expr> roots,
                          const std::function<Expr(Expr original, Expr rebuilt)>& rule);

// Replaces nodes all at once: a replacement is not searched again.
std::vector<Expr> substitute(std::span<const Expr> roots, const ExprMap<Expr>& replacements);
Expr substitute(Expr root, const ExprMap<Expr>& replacements);

// Replaces nodes by their definitions, which may use one another but not form a cycle.
std::vector<Expr> expand_definitions(std::span<const Expr> roots, const ExprMap<Expr>& definitions);

// The nodes under `roots` that are among `sources` or depend on one, in post order.
ExprSet dependents(std::span<const Expr> roots, const ExprSet& sources);
// The same without the symbols.
ExprSet dependent_operations(std::span<const Expr> roots, const ExprSet& sources);

// How many times each node under `roots` is an operand or a root; for an array, per element and rounded up.
ExprMap<int> count_uses(std::span<const Expr> roots);

// The value of `root` in double precision, given the values of its symbols.
double evaluate(Expr root, ExprMap<double> values);

}  // namespace odec::symbolic
