#pragma once

#include "compiler/derive/derive.h"

namespace odec::derive {

// Changes what the model's symbols stand for, as `define_run_inputs` has found it: by the model's warm-up
// values, and for time by the start if the choices hold it.
void hold_values(Problem& problem, const model::Model& model, const Choices& choices,
                 ExprMap<Expr>& definitions);

}  // namespace odec::derive
