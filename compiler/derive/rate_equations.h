#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// Solves the constraints that contain rates, adding variables where need be, and returns those that are
// left, which have none.
std::vector<model::Constraint> solve_for_rates(Problem& problem, std::vector<model::Constraint> constraints);

// A new variable, with neither an equation nor a place among the model's states.
Expr add_variable(Problem& problem, const std::string& name, const Span& span, Expr initial);

}  // namespace odec::derive
