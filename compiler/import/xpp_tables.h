// XPPAUT's tables, as functions that draw straight lines between evenly spaced values and beyond the ends.
#pragma once

#include "compiler/import/formulas.h"
#include "compiler/syntax/parse.h"

namespace odec::importers::xpp {

struct Grid {
  double points;
  double first;
  double last;
};

// These add the function `name` to `file`, and throw SourceError. The variable of the formula is `t`.
void add_formula_table(syntax::File& file, const Expression& name, const Grid& grid, Expression formula);
void add_file_table(syntax::File& file, const Expression& name, const syntax::SourcePtr& table);

}  // namespace odec::importers::xpp
