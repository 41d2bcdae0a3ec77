// Whether the rates of long arrays can stay one formula each; see symbolic/arrays.h.
#pragma once

#include "compiler/derive/derive.h"

namespace odec::derive {

// For a problem that has just been transcribed.
bool can_keep_arrays(const Problem& problem, const model::Model& model, const Choices& choices);

void write_out_arrays(Problem& problem);

}  // namespace odec::derive
