#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// For each variable, the shortest period of the waves whose phases are linear in it, or infinity. An error in
// such an angle does not matter less for the turns that it has made.
std::vector<Expr> find_periods(const Problem& problem);

}  // namespace odec::derive
