#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// Whether the model, with its default values, is so stiff over this duration that an explicit method is not
// worth trying. It errs towards no: a run that turns out stiff is still caught, only later.
bool is_plainly_stiff(const Problem& problem, double duration);

}  // namespace odec::derive
