#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace odec {

// The content of each file, by its path within the folder.
using ProgramFiles = std::map<std::filesystem::path, std::string>;

// Replaces an earlier program, but nothing else.
void write_program(const std::filesystem::path& folder, const ProgramFiles& files);

}  // namespace odec
