// The formulas of an XPPAUT file in our terms: its functions, sums, shifts and delays.
#pragma once

#include <map>
#include <span>

#include "compiler/import/formulas.h"

namespace odec::importers::xpp {

class Translator {
 public:
  // It adds to `file` what the formulas need.
  explicit Translator(syntax::File& file) : file_(file) {}

  Expression translated(Expression e);
  Expression shifted(const Expression& first, const Expression& distance);

  // Once all statements are in the file.
  void add_shift_array(Diagnostics& diagnostics);
  // The bounds of a sum and the distance of a shift decide the model's structure, so their parameters become
  // constants. So do those of `more`.
  void fix_counts(std::span<const Expression> more);

 private:
  Expression count(const Expression& e);

  syntax::File& file_;
  bool has_mod_ = false;
  std::map<std::string, Span> shifted_;
  std::vector<Expression> counts_;
};

}  // namespace odec::importers::xpp
