#include "runtime/program/cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <random>
#include <tuple>
#include <vector>

#include "compiler/support/errors.h"
#include "compiler/support/files.h"
#include "runtime/platform/file.h"
#include "runtime/program/hash.h"

namespace odec {
namespace {

namespace fs = std::filesystem;

// Nothing else in the folder is ever removed.
constexpr std::string_view extension = ".odec-entry";

fs::path default_folder() {
  constexpr std::pair<const char*, const char*> places[] = {
      {"ODEC_CACHE", ""}, {"XDG_CACHE_HOME", "odec"}, {"HOME", ".cache/odec"}};
  for (const auto& [variable, subfolder] : places)
    if (const char* value = std::getenv(variable); value != nullptr && *value != '\0')
      return fs::path(value) / subfolder;
  return {};
}

}  // namespace

Cache::Cache(fs::path folder, std::uint64_t size_limit)
    : folder_(folder.empty() ? default_folder() : std::move(folder)), size_limit_(size_limit) {}

fs::path Cache::entry(std::string_view key) const { return folder_ / hash(key).append(extension); }

std::optional<std::string> Cache::find(std::string_view key) const {
  const fs::path path = entry(key);
  if (folder_.empty()) return std::nullopt;
  touch(path);  // marks it as used
  try {
    const std::string stored = read_file(path, size_limit_);
    std::string content = stored.substr(std::min(hash_length, stored.size()));
    if (stored.starts_with(hash(content))) return content;
    return std::nullopt;
  } catch (const UserError&) {
    return std::nullopt;
  }
}

void Cache::store(std::string_view key, std::string_view content) const {
  if (folder_.empty()) return;
  const fs::path draft = folder_ / fmt::format("draft-{:08x}{}", std::random_device()(), extension);
  try {
    fs::create_directories(folder_);
    write_file(draft, hash(content).append(content));
    fs::rename(draft, entry(key));
    trim_to_limit();
  } catch (const std::system_error&) {
    std::error_code ignored;
    fs::remove(draft, ignored);
  }
}

void Cache::trim_to_limit() const {
  std::vector<std::tuple<fs::file_time_type, std::uint64_t, fs::path>> entries;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_))
    if (file.path().extension() == extension)
      entries.emplace_back(file.last_write_time(), file.file_size(), file);
  std::ranges::sort(entries, std::greater());
  std::uint64_t total = 0;
  for (const auto& [used, size, path] : entries) {
    total += size;
    if (total > size_limit_) fs::remove(path);
  }
}

}  // namespace odec
