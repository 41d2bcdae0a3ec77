// Reads a result folder, which another process may be replacing; folder.h has the writer's side.
#include <fmt/format.h>

#include "runtime/options/message.h"
#include "runtime/results/folder.h"
#include "runtime/results/soundness.h"
#include "runtime/tables/npy.h"

namespace odec {
namespace {

namespace fs = std::filesystem;

struct Record {
  fs::path file;
  std::string text;

  bool operator==(const Record&) const = default;
};

// Files only move from the subfolder up, so one that is missed there is found above. Nothing if it is in
// neither place.
template <class Read>
auto read_where_it_is(std::initializer_list<fs::path> places, Read read)
    -> std::optional<decltype(read(fs::path()))> {
  for (const fs::path& place : places) {
    try {
      if (std::error_code absent; fs::exists(place, absent)) return read(place);
    } catch (const UserError&) {
      if (fs::exists(place)) throw;
    }
  }
  return std::nullopt;
}

// That of the newest complete result. A replacement may begin between the first two looks, and so there are
// two more.
Record current_record(const fs::path& folder) {
  const fs::path committed = folder / unfinished_folder / record_file, published = folder / record_file;
  const auto read = [](const fs::path& file) { return Record{file, std::string(map_file(file).text())}; };
  if (auto record = read_where_it_is({committed, published, committed, published}, read))
    return *std::move(record);
  if (fs::exists(folder / unfinished_folder))
    throw option_error("{} is unfinished; repeat its command with --resume", folder.string());
  throw UserError(fmt::format("{} is no result folder: it has no result.json", folder.string()));
}

Result read_result(const fs::path& folder, const Record& record) {
  Result result = parse_record(record.text, record.file, [&](std::string_view name) {
    const fs::path file = array_file(name);
    if (auto array = read_where_it_is({record.file.parent_path() / file, folder / file}, map_npy))
      return *std::move(array);
    throw UserError(fmt::format("{} is damaged: it lacks {}", folder.string(), file.string()));
  });
  if (!is_sound(result))
    throw UserError(fmt::format("{} is damaged: its arrays do not match its result.json", folder.string()));
  return result;
}

}  // namespace

// The arrays belong to the record if it is still the current one, in the same place, once they are mapped. No
// two records are alike, since they hold times to the nanosecond.
Result open_result(const fs::path& folder) {
  for (;;) {
    const Record record = current_record(folder);
    try {
      Result result = read_result(folder, record);
      if (current_record(folder) == record) return result;
    } catch (const UserError&) {
      if (current_record(folder) == record) throw;
    }
  }
}

}  // namespace odec
