#include "runtime/job/input_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "compiler/support/errors.h"
#include "runtime/options/message.h"
#include "runtime/results/folder.h"
#include "runtime/tables/headings.h"

namespace odec {
namespace {

namespace fs = std::filesystem;

// Two writes that are closer than this may leave the same time on a file.
constexpr std::chrono::seconds coarsest_clock(2);

template <class Loaded, class Read>
const auto& refreshed(std::optional<Loaded>& loaded, const fs::path& path, Read read) {
  std::error_code missing;
  const auto now = fs::file_time_type::clock::now(), written = fs::last_write_time(path, missing);
  // A pipe can be read only once.
  const bool is_current =
      loaded && loaded->path == path && !missing &&
      (fs::is_fifo(path) || (loaded->written == written && written + coarsest_clock < loaded->read));
  if (!is_current) {
    loaded.reset();
    loaded = Loaded{path, written, now, read()};
  }
  return loaded->content;
}

}  // namespace

void InputFiles::ignore(const std::vector<std::string>& headings) {
  if (std::exchange(ignored_, headings) != headings) tables_.clear();
}

// In its own case only, since a model may have both `V` and `v`.
bool InputFiles::is_ignored(std::string_view heading) const {
  return std::ranges::any_of(
      ignored_, [&](const std::string& name) { return name == heading || name == without_unit(heading); });
}

const Table& InputFiles::table(std::string_view role, const TableSource& source,
                               const ExpectedColumns& expected,
                               const std::function<void(const Table&)>& check_header) {
  // Only data files are in use several at a time.
  auto& loaded = tables_[std::string(role) + (role == "data" ? source.file.string() : "")];
  const auto kind_of = [&](std::string_view heading) {
    return is_ignored(heading) ? CellKind::ignored : expected(heading);
  };
  return refreshed(loaded, source.file, [&] { return read_table(source, kind_of, check_header, role); });
}

const InputFiles::Earlier& InputFiles::earlier(const ResultSource& source, std::string_view flag) {
  const auto read = [&] {
    Earlier earlier{source.result ? on_host(*source.result) : open_result(source.folder)};
    const Array& final = earlier.result.final;
    if (final.columns() == 0)
      throw option_error("{}: {} holds no final states of single runs", flag_name(flag),
                         source.result ? "the result" : source.folder.string());
    earlier.final.assign(final.rows(), std::vector<double>(final.columns()));
    for (std::int64_t row = 0; row < final.rows(); ++row)
      for (std::int64_t run = 0; run < final.columns(); ++run) earlier.final[row][run] = final.at(row, run);
    return earlier;
  };
  if (!source.result) return refreshed(earlier_, source.folder / record_file, read);
  return earlier_.emplace(Loaded<Earlier>{.content = read()}).content;
}

}  // namespace odec
