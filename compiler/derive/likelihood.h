#pragma once

#include "compiler/derive/derive.h"

namespace odec::derive {

// Fills `problem.observations`, and gives the summary `loglik` its term. The parameters must still be the
// model's symbols.
void add_likelihood(Problem& problem, const model::Model& model, const Choices& choices);

}  // namespace odec::derive
