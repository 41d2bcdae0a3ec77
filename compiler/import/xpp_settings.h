// The lists of NAME=VALUE in XPPAUT's commands, and the options among them that bear on the solution.
#pragma once

#include <numbers>

#include "compiler/import/formulas.h"

namespace odec::importers::xpp {

// NAME=VALUE, or a bare name.
struct Setting {
  Span name;
  Span value;
};

std::vector<Setting> settings_in(Span rest);

// Throws SourceError if the span is empty.
Expression name_at(const Span& span);

// Where XPPAUT expects a number it reads the leading digits of whatever stands there, so 1/4 is 1. This does
// the same, and then adds to the file's warnings.
Expression number_at(const Span& span, syntax::File& file);

struct Options {
  // Reads one setting of an `@` line. Throws SourceError.
  void read(const Setting& option, syntax::File& file);
  // Gives the file its default times.
  void schedule(syntax::File& file) const;
  // XPPAUT tells methods apart by their first letters. The default is `r`, for Runge-Kutta.
  char method_initial() const;

  Span method;
  std::optional<Expression> total;
  std::optional<Expression> start;
  std::optional<Expression> transient;
  double dt = 0.05;
  double seed = 0;
  std::vector<Expression> folded;
  double fold_period = 2 * std::numbers::pi;
};

}  // namespace odec::importers::xpp
