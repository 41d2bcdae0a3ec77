// Numbers as people write them in flags and tables.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/support/text.h"

namespace odec {

// The whole text as a decimal number, `nan` or `inf`. It may have a plus sign, a typographic minus or
// Fortran's exponent letter.
std::optional<double> parse_number(std::string_view text);

}  // namespace odec
