#include "runtime/tables/table.h"

#include <fmt/format.h>
#include <miniz/miniz.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <set>

#include "compiler/support/errors.h"
#include "runtime/tables/csv.h"
#include "runtime/tables/file.h"
#include "runtime/tables/npy.h"
#include "runtime/tables/text.h"

namespace odec {
namespace {

TableColumn read_npz_entry(mz_zip_archive& zip, mz_uint index, const std::string& path,
                           const ExpectedColumns& expected) {
  mz_zip_archive_file_stat entry{};
  mz_zip_reader_file_stat(&zip, index, &entry);
  const std::string_view file = entry.m_filename;
  if (!file.ends_with(".npy"))
    throw UserError(fmt::format("{} is a workbook or an archive, not a table; save it as CSV or .npz", path));
  const std::string name(file.substr(0, file.size() - 4));
  const std::string origin = fmt::format("{}: `{}`", path, name);
  std::size_t size = 0;
  const std::unique_ptr<void, void (*)(void*)> bytes(mz_zip_reader_extract_to_heap(&zip, index, &size, 0),
                                                     mz_free);
  if (!bytes)
    throw UserError(
        fmt::format("{} cannot be unpacked: {}", origin, mz_zip_get_error_string(zip.m_last_error)));
  const NpyView array = parse_npy({static_cast<const char*>(bytes.get()), size}, origin);
  if (std::ranges::count_if(array.shape, [](std::int64_t extent) { return extent != 1; }) > 1)
    throw UserError(fmt::format("{} has {} dimensions; a column has one", origin, array.shape.size()));
  const CellKind kind = expected(name);
  if (kind == CellKind::text) return {.name = name, .kind = kind, .texts = to_texts(array, origin)};
  return {name, kind, to_doubles(array, origin)};
}

void read_npz(std::string_view content, Table& table, const ExpectedColumns& expected) {
  mz_zip_archive zip{};
  if (!mz_zip_reader_init_mem(&zip, content.data(), content.size(), 0))
    throw UserError(fmt::format("{} is damaged: {}", table.path, mz_zip_get_error_string(zip.m_last_error)));
  const std::unique_ptr<mz_zip_archive, mz_bool (*)(mz_zip_archive*)> closer(&zip, mz_zip_reader_end);
  for (mz_uint index = 0; index < mz_zip_reader_get_num_files(&zip); ++index) {
    const TableColumn& column = table.columns.emplace_back(read_npz_entry(zip, index, table.path, expected));
    const std::int64_t rows = std::ssize(column.numbers) + std::ssize(column.texts);
    if (index > 0 && rows != table.rows)
      throw UserError(fmt::format("{}: `{}` has {} values, but `{}` has {}", table.path, column.name, rows,
                                  table.columns[0].name, table.rows));
    table.rows = rows;
  }
}

// Spreadsheets save "Unicode text" in UTF-16.
std::string from_utf16(std::string_view content, const std::string& path) {
  std::u16string units(content.size() / 2, 0);
  std::memcpy(units.data(), content.data(), 2 * units.size());
  if (units[0] != u'\ufeff')
    for (char16_t& unit : units) unit = std::rotl<std::uint16_t>(unit, 8);
  return to_utf8(std::u16string_view(units), path);
}

}  // namespace

std::string Table::where(std::int64_t row) const {
  if (lines.empty()) return row < 0 ? path : fmt::format("{}, row {}", path, row);
  const auto& [known_row, line] = *std::prev(lines.upper_bound(row));
  return fmt::format("{}:{}", path, line + row - known_row);
}

Table read_table(const std::filesystem::path& path, const ExpectedColumns& expected,
                 const std::function<void(const Table&)>& check_header) {
  const FileContent content = map_file(path);
  std::string_view text = content.text();
  Table table{.path = path};
  const auto check = [&] {
    std::set<std::string_view> seen;
    for (const TableColumn& column : table.columns)
      if (!seen.insert(column.name).second)
        throw UserError(fmt::format("{}: the column `{}` appears twice", table.where(), column.name));
    if (check_header) check_header(table);
  };
  if (text.starts_with("PK\3\4") || text.starts_with("PK\5\6")) {
    read_npz(text, table, expected);
    check();
  } else {
    std::string converted;
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
      text = converted = from_utf16(text, table.path);
    read_csv(text, table, expected, check);
  }
  if (table.rows == 0) throw UserError(fmt::format("{} has no rows", table.path));
  return table;
}

}  // namespace odec
