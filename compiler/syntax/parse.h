// Text to syntax tree. Sources must come from `decode`.
#pragma once

#include <filesystem>

#include "compiler/support/diagnostics.h"
#include "compiler/syntax/tree.h"

namespace odec::syntax {

using SourcePtr = std::shared_ptr<const Source>;

constexpr std::uint64_t max_file_size = 16 << 20;

// The source as valid UTF-8 without a byte-order mark. Bytes that make no character become U+FFFD, which does
// no harm in a comment.
SourcePtr decode(const Source& source);

// Reads and decodes a file that a model names at `mention`. Throws SourceError.
SourcePtr read_source(const std::filesystem::path& path, const Span& mention);

// Leaves out the statements that have errors.
File parse_file(const SourcePtr& source, Diagnostics& diagnostics);
// Throws UserError with all of them instead.
File parse_file(const SourcePtr& source);

// These throw SourceError.
Expression parse_expression(const SourcePtr& source);
Summary parse_summary(const SourcePtr& source);  // SPEC or NAME=SPEC

// Whether `name` can be written without backticks.
bool is_plain_name(const std::string& name);

}  // namespace odec::syntax
