#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace odec {

// Bytes by key, shared between processes. An entry is one file with a checksum that appears by a rename, so a
// reader gets a whole entry or none. A folder that cannot be written gets no new ones.
class Cache {
 public:
  // An empty path means $ODEC_CACHE, else odec/ in the XDG cache folder.
  explicit Cache(std::filesystem::path folder, std::uint64_t size_limit = 1 << 30);

  std::optional<std::string> find(std::string_view key) const;
  // Past the size limit, the entries that went unused for longest are removed.
  void store(std::string_view key, std::string_view content) const;

 private:
  std::filesystem::path entry(std::string_view key) const;
  void trim_to_limit() const;

  std::filesystem::path folder_;
  std::uint64_t size_limit_;
};

}  // namespace odec
