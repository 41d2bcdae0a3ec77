#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace odec {

// Throws UserError, naming the cause, if the file cannot be read or has more than `size_limit` bytes.
std::string read_file(const std::filesystem::path& path, std::uint64_t size_limit);

// Throws std::system_error.
void write_file(const std::filesystem::path& path, std::string_view content);

}  // namespace odec
