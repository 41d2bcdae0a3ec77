// An XPPAUT file as a list of lines, the way XPPAUT itself prepares them.
#pragma once

#include "compiler/import/formulas.h"
#include "compiler/syntax/parse.h"

namespace odec::importers::xpp {

// How far a file looks like XPPAUT's. One line that only our language has makes that none.
enum class Resemblance {
  none,
  in_notation,  // it has `dx/dt=` or `x(0)=`, which may also be a mistake in our language
  in_commands,
};
Resemblance resemblance(const syntax::SourcePtr& source);

// The lines before `done`, in lower case and without comments, with continuations joined and arrays expanded.
// Each is a source of its own, so that an error shows the line as it was understood.
std::vector<Span> read_lines(const syntax::SourcePtr& source);

// Takes the next word off `rest`. A space, a comma or `{` ends it.
Span take_word(Span& rest);

// The first word of a line such as `par a=1` or `@ total=10`; empty for an equation.
std::string_view command_of(std::string_view line);

}  // namespace odec::importers::xpp
