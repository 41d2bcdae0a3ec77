// The formulas of XPPAUT. Each source is one line, or the part of it after a command, in lower case.
//
// Calls keep XPPAUT's names. `sum(a,b)of(e)` is a call with three operands, and `i'` is a name.
#pragma once

#include "compiler/syntax/parse.h"

namespace odec::syntax::xpp {

enum class Form {
  fixed,       // x = …
  derived,     // !x = …
  rate,        // x' = …, dx/dt = …
  initial,     // x(0) = …
  function,    // f(a, b) = …
  constraint,  // 0 = …
};

struct Equation {
  Form form;
  std::vector<Expression> names;  // on the left
  Expression value;
};

// What follows `global` and its sign.
struct Flag {
  Expression condition;
  std::vector<Statement> assignments;
};

// These read the text under a span, and throw SourceError.
Equation parse_equation(const Span& text);
Flag parse_flag(const Span& text);
Expression parse_formula(const Span& text);

}  // namespace odec::syntax::xpp
