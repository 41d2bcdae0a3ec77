// Whole arrays that --set gives: their shapes, and the buffer of large matrices that the kernels read.
#pragma once

#include <span>

#include "odec/options.h"
#include "runtime/program/program.h"

namespace odec {

// Throws UserError unless the shapes agree, but for dimensions of size 1.
void check_shape(std::string_view origin, std::span<const std::int64_t> given, std::string_view name,
                 std::span<const std::int64_t> wanted);

// Null if the program has no large matrix of that name.
const abi::MatrixParameter* find_matrix(const abi::Manifest& manifest, std::string_view typed);

// The program's own buffer with these matrices replaced; empty if there are none to replace.
std::string replace_matrices(const Program& program, std::span<const Assignment> matrices);

}  // namespace odec
