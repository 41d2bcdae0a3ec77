// XPPAUT's tables, as functions that draw straight lines between evenly spaced values and beyond the ends.
#pragma once

#include "compiler/import/xpp_random.h"
#include "compiler/syntax/parse.h"

namespace odec::importers::xpp {

struct Grid {
  double points;
  double first;
  double last;
};

// These add the function `name` to `file`, return its number of points, and throw SourceError. The variable
// of the formula is `t`.
double add_formula_table(syntax::File& file, const Expression& name, const Grid& grid, Expression formula,
                         LoadTimeRandom& random);
double add_file_table(syntax::File& file, const Expression& name, const syntax::SourcePtr& table);

// A table's value at the point with this number, from 0.
Expression entry_of(const Expression& table, const Expression& number);

}  // namespace odec::importers::xpp
