#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace odec {

// Without the white space at either end.
std::string_view trimmed(std::string_view text);

// Splits at the commas that stand outside brackets and quotes, and trims the parts.
std::vector<std::string> split_list(std::string_view text);

}  // namespace odec
