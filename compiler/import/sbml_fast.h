#pragma once

#include <map>

#include "compiler/import/formulas.h"

namespace odec::importers::sbml {

struct FastReaction {
  Expression rate;                            // the name of its kinetic law
  std::map<std::string, Expression> changes;  // of each state, for a unit of the reaction's extent
  // By species. One that is given by a formula counts as a species of its own, which no other reaction has.
  std::map<std::string, double> stoichiometry;
};

// Holds the reactions in equilibrium. Their states must so far have only the rates of the other reactions.
void equilibrate(syntax::File& file, std::vector<FastReaction> reactions);

}  // namespace odec::importers::sbml
