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

// The lines before `done`, in lower case and without comments, with files included, continuations joined and
// arrays expanded. Each is a source of its own, so that an error shows the line as it was understood.
std::vector<Span> read_lines(const syntax::SourcePtr& source);

// The file whose path, perhaps in quotes, is under the span. XPPAUT looks in the folder that it runs in,
// which is that of the main file.
syntax::SourcePtr read_mentioned_file(const Span& path, const syntax::SourcePtr& main);

// Takes the next line off `rest`, and drops its line break, which is LF, CR LF or CR.
std::string_view take_line(std::string_view& rest);

// Takes the next word off `rest`. A space, a comma or `{` ends it.
Span take_word(Span& rest);

// The first word of a line such as `par a=1` or `@ total=10`; empty for an equation.
std::string_view command_of(std::string_view line);

}  // namespace odec::importers::xpp
