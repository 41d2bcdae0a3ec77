// The two steps from a model's delayed expressions to Problem::delays.
#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// Writes each delayed expression in terms of past states and inputs, with the model's histories before the
// start. It comes first, while inputs and parameters are still symbols.
void resolve_past_values(Problem& problem, const model::Model& model,
                         std::vector<model::Constraint>& constraints, bool has_sensitivities);

// Finds the lags, and gives each a tap for every signal that is read there. It comes after the switches are
// locked. `epsilon` is that of the precision.
void find_lags(Problem& problem, double epsilon);

}  // namespace odec::derive
