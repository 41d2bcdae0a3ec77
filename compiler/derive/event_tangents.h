#pragma once

#include "compiler/derive/saltation.h"

namespace odec::derive {

// Makes each event map the direction's tangents as it maps the variables, and adds to `direction` how far
// delayed firings move in time. `primal` is the problem without tangents.
void add_event_tangents(Problem& problem, const Problem& primal, Direction& direction);

}  // namespace odec::derive
