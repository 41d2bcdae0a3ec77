// A job that wants the derivatives of one output alone.
#pragma once

#include "compiler/derive/derive.h"

namespace odec::derive {

// Differentiates the problem by its `perturbations`, as the choices say: all outputs, or the one that they
// name. Throws UserError if that has no derivative.
void add_derivatives(Problem& problem, const Choices& choices);

// The columns that reverse mode adds to the summaries or to the final values. They have only names.
std::vector<SavedValue> gradient_columns(const Problem& problem, bool of_summaries);

// Whether some runs may be beyond reverse mode: those that slide, in which switches coincide or too many
// events fire at once, or whose costates come to no rest.
bool may_need_forward_mode(const Problem& problem);

}  // namespace odec::derive
