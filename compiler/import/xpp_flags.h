// XPPAUT's global flags, and the derived parameters that they work out again.
#pragma once

#include "compiler/import/formulas.h"

namespace odec::importers::xpp {

// Adds the flags, whose assignments are as written, to the file's events. `states` are the names that have a
// differential equation, and `derived` the definitions `!x=`, which the file has too.
void add_flags(syntax::File& file, std::vector<syntax::Event> flags, const std::set<std::string>& states,
               const std::vector<syntax::Statement>& derived);

}  // namespace odec::importers::xpp
