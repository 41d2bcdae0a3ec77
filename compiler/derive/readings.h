// The places where a problem needs a small variable's relative accuracy, and not just its smallness: the
// argument of a quotient, a logarithm, a root or a comparison, what an event assigns, and the subject of a
// summary that looks at crossings or turns.
#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

struct Readings {
  std::vector<Expr> uncertainties;    // a symbol for each variable
  std::vector<Expr> relative_errors;  // that those cause in each reading
};

Readings find_readings(const Problem& problem);

}  // namespace odec::derive
