// Content MathML, as CellML and SBML use it.
#pragma once

#include <functional>

#include "compiler/import/xml.h"

namespace odec::importers {

// Passes through <math> and <semantics> to the formula in them. Null where there is none.
const xml::Element* formula_in(const xml::Element* element);

// The last part of a csymbol's address, such as "time".
std::string symbol_of(const xml::Element& csymbol);

// What a format makes of the parts that MathML leaves open.
struct Vocabulary {
  // What the content of a <ci> stands for.
  std::function<Expression(const std::string& identifier, const Span& span)> name;
  // The derivative of `subject` by `variable`. Null where the format has none.
  std::function<Expression(const Expression& subject, const Expression& variable)> derivative;
};

// Throws SourceError.
Expression read_mathml(const xml::Element& formula, const Vocabulary& vocabulary);

}  // namespace odec::importers
