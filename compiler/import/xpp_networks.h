// XPPAUT's `special` networks: sums over neighbouring names, with weights from tables.
#pragma once

#include <functional>
#include <map>

#include "compiler/import/formulas.h"

namespace odec::importers::xpp {

struct NetworkContext {
  std::map<std::string, double> table_sizes;
  // The name that comes `distance` places after `first`.
  std::function<Expression(const Expression& first, const Expression& distance)> shifted;
};

struct Network {
  syntax::Statement outputs;          // defines the array NAME[0..n-1]
  syntax::Function lookup;            // NAME(i), which is 0 outside that range
  std::vector<Expression> structure;  // formulas that must be known at compile time
};

// Of `special NAME=KIND(…)`. Throws SourceError.
Network make_network(const Expression& name, const Expression& definition, const NetworkContext& context);

}  // namespace odec::importers::xpp
