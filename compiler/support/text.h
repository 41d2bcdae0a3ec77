#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace odec {

// Without the white space at either end.
std::string_view trimmed(std::string_view text);

// Splits at the commas that stand outside brackets and quotes, and trims the parts.
std::vector<std::string> split_list(std::string_view text);

// The whole text as a decimal number, `nan` or `inf`. It may have white space around it, a plus sign, a
// typographic minus or Fortran's exponent letter.
std::optional<double> parse_number(std::string_view text);

// With `to` in the place of each `from`.
std::string replaced(std::string_view text, std::string_view from, std::string_view to);

// Only ASCII letters change.
std::string lower_case(std::string_view text);

// Whether the bytes start with UTF-16's byte-order mark, as what Windows calls Unicode text does.
bool is_utf16(std::string_view bytes);
// These give UTF-8. They throw UserError, which names `origin`, unless the text is valid.
std::string from_utf16(std::string_view bytes, std::string_view origin);
std::string from_utf32(std::u32string_view text, std::string_view origin);

}  // namespace odec
