#include "compiler/support/files.h"

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <system_error>

#include "compiler/support/errors.h"

namespace odec {

std::string read_file(const std::filesystem::path& path, std::uint64_t size_limit) {
  std::ifstream file(path, std::ios::binary);
  std::string content;
  // In pieces, because a pipe does not tell its size.
  for (std::array<char, 1 << 16> piece{}; file;) {
    file.read(piece.data(), piece.size());
    if (content.size() + file.gcount() > size_limit)
      throw UserError(fmt::format("{} is larger than the limit of {} MiB", path.string(), size_limit >> 20));
    content.append(piece.data(), file.gcount());
  }
  if (!file.eof()) throw UserError(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
  return content;
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

}  // namespace odec
