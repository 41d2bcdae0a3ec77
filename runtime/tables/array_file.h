// The reader behind `load`, in a model and in --set.
#pragma once

#include <filesystem>

#include "runtime/include/odec/number_array.h"

namespace odec {

inline constexpr std::int64_t max_matrix_entries = 25'000'000;

// Reads a .npy file, or text with any common separator and decimal mark, which may have a header and a column
// of labels. A single row or column of text has one dimension. Throws UserError with the file, the line and
// the cause.
NumberArray read_array(const std::filesystem::path& path);
NumberArray parse_array(std::string_view content, const std::string& origin);

}  // namespace odec
