// Questions about what depends on what, once a model is expanded.
#pragma once

#include "compiler/model/model.h"

namespace odec::model {

// Says that `key`, wherever it occurs, stands for `value`.
struct Link {
  Expr key;
  Expr value;
};

// Lists the nodes under the links, each after all that it needs; a key needs only its value. `on_cycle` gets
// the keys of each cycle that the walk runs into.
std::vector<Expr> dependency_order(const std::vector<Link>& links,
                                   const std::function<void(std::span<const Expr>)>& on_cycle);

// Every expression in the model, other than the symbols that it declares.
std::vector<Expr> expressions_of(const Model& model);

// Rewrites all of those, as symbolic::rewrite does.
void rewrite_expressions(Model& model, const std::function<Expr(Expr original, Expr rebuilt)>& rule);

// Where the rate of x is a state v, puts v' in the place of x''. Throws SourceError for an equation with the
// second derivative of a state that has no first.
void lower_second_derivatives(Model& model);

// Puts the right side of `x' = …` in the place of each Op::rate of x, and 0 for a parameter. Equations of
// that form that need each other become constraints.
void resolve_rates(Model& model);

}  // namespace odec::model
