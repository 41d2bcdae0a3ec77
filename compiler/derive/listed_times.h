#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// Each listed time of an event is a switch in its level, and all switches are read at every restart. Where a
// model lists many, this takes them out of the levels and leaves them in Event::times, for a kernel to sort.
// Times that move during a run, or with a perturbation, remain switches.
void choose_listed_times(Problem& problem);

}  // namespace odec::derive
