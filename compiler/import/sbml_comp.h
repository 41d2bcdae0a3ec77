// SBML's package for hierarchical models, `comp`, version 1.
#pragma once

#include "compiler/import/xml.h"

namespace odec::importers::sbml {

// The file's model and all its submodels as one <model> of the core, in which the `x` of the submodel `sub`
// is `sub__x`. Throws SourceError.
xml::Element flatten(const xml::Element& sbml);

}  // namespace odec::importers::sbml
