// How values given at run time enter a problem: parameters, initial values, inputs and doses.
#pragma once

#include "compiler/derive/derive.h"

namespace odec::derive {

// Adds a run input, and returns what stands for it: the run's value, or `by_default` where it gives none.
Expr make_settable(Problem& problem, const ModelValue& value, Expr by_default);

// Fills `run_inputs`, `settable` and `folded`, and returns what the model's parameters and inputs stand for.
ExprMap<Expr> define_run_inputs(Problem& problem, const model::Model& model, const Choices& choices);

// Leaves in the initial values nothing but run inputs.
void resolve_initial_values(Problem& problem);

void add_infusions(Problem& problem, const std::vector<std::string>& dosed);

}  // namespace odec::derive
