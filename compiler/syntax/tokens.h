// The tokens of the model language: where statements end, and what to say when tokens do not fit.
#pragma once

#include "compiler/syntax/antlr.h"

namespace odec::syntax {

// The tokens of each statement. A line goes on inside brackets, after an operator or a comma, and before
// `then`, `else` and `{`. Inside braces a line break becomes a semicolon.
std::vector<std::vector<Token>> split_statements(const SourcePtr& source);

// Throws SourceError for stray characters, unpaired brackets, and nesting past the limit.
void check_tokens(const SourcePtr& source, std::span<const Token> statement);

Diagnostic explain(const SourcePtr& source, std::span<const Token> statement, const Mismatch& mismatch);

}  // namespace odec::syntax
