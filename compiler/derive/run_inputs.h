// How values given at run time enter a problem: parameters, initial values, inputs and doses.
#pragma once

#include "compiler/derive/derive.h"

namespace odec::derive {

// Fills `run_inputs`, `settable` and `folded`, and returns what the model's parameters and inputs stand for.
ExprMap<Expr> define_run_inputs(Problem& problem, const model::Model& model, const Choices& choices);

// Leaves in the initial values nothing but given values.
void resolve_initial_values(Problem& problem);

void add_infusions(Problem& problem, const std::vector<std::string>& dosed);

// The places in `known` of the wanted names and of the elements of the wanted arrays, in the order asked for.
std::vector<size_t> find_names(const std::vector<std::string>& wanted, const std::vector<std::string>& known,
                               std::string_view flag, std::string_view kind);

}  // namespace odec::derive
