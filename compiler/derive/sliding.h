#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// Fills Problem::surfaces with the walls of the events that `rest`, and with the switches that can push the
// solution onto themselves from both sides. It comes before the switches are locked.
//
// The formulas get what holds the solution on a wall. They get what lets it slide along a switch only if it
// `slides`, since that makes every step dearer. Otherwise the kernel notices when a run would.
void add_surfaces(Problem& problem, bool slides);

}  // namespace odec::derive
