// The buffer at SolveArguments::matrices. It holds a model's large matrices one after the other, each column
// by column, in the program's precision. A program folder has it as a file.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace odec::abi {

inline constexpr std::string_view matrix_file = "matrices.bin";

inline std::int64_t matrix_entry_bytes(std::string_view precision) {
  return precision == "f32" ? sizeof(float) : sizeof(double);
}

// `entries` come row by row, and `offset` counts entries.
void store_matrix(std::string& buffer, std::string_view precision, std::int64_t offset,
                  std::span<const double> entries, std::int64_t columns);

}  // namespace odec::abi
