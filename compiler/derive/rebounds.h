#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// An event such as `when h < floor { v = -v/2 }` sends the solution back across its own switch. Once the
// rebound is lower than the rounding of h, the condition never turns false, and the ball would fall through
// the floor. This gives such events the condition `loses_rebound`. It comes after the switches are locked.
void guard_rebounds(Problem& problem, double epsilon);

}  // namespace odec::derive
