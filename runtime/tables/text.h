// Small pieces of text that flags and tables share.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/support/text.h"

namespace odec {

// Only ASCII letters change.
std::string lower_case(std::string_view text);

// The whole text as a decimal number, `nan` or `inf`. It may have a plus sign, a typographic minus or
// Fortran's exponent letter.
std::optional<double> parse_number(std::string_view text);

// Throws UserError, which names `origin`, unless the text is valid.
std::string to_utf8(std::u16string_view text, std::string_view origin);
std::string to_utf8(std::u32string_view text, std::string_view origin);

}  // namespace odec
