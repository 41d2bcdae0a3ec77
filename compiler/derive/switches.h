#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// Which of the equations' abs, min and max of a state become switches. Those of time alone
// always do.
enum class Kinks {
  free,        // left to the error control
  but_guards,  // for an adaptive method, whose estimate of the error can miss a kink or step over two
  all_locked,  // for a method that cannot step across one
};

// Replaces each comparison and rounding that changes along the solution by the mode of a switch. So is the
// side of the branch cut of atan2.
void lock_switches(Problem& problem, Kinks kinks, double epsilon);

}  // namespace odec::derive
