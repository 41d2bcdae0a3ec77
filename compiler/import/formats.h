// Each importer translates its format into the syntax tree of our own language, with spans into the original.
// Checking and expanding are then the same for all. They throw UserError.
#pragma once

#include "compiler/import/xml.h"

namespace odec::importers {

syntax::File read_cellml(const xml::Element& model, bool accepts_unit_mismatch);
syntax::File read_sbml(const xml::Element& sbml);
syntax::File read_xpp(const syntax::SourcePtr& source);

}  // namespace odec::importers
