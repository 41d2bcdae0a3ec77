#include "runtime/tables/table.h"

#include <fmt/format.h>
#define MINIZ_NO_ZLIB_COMPATIBLE_NAMES
#include <miniz/miniz.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <set>
#include <utility>

#include "compiler/support/errors.h"
#include "compiler/support/text.h"
#include "runtime/platform/file.h"
#include "runtime/tables/columns.h"
#include "runtime/tables/csv.h"
#include "runtime/tables/npy.h"
#include "runtime/tables/number_cells.h"

namespace odec {
namespace {

// The bytes of an archive's member.
class Member {
 public:
  Member(mz_zip_archive& zip, const mz_zip_archive_file_stat& entry, const std::string& origin) {
    const bool is_whole = entry.m_method == 0 ? view(zip, entry) : inflate(zip, entry);
    if (!is_whole)
      throw UserError(
          fmt::format("{} cannot be unpacked: {}", origin, mz_zip_get_error_string(zip.m_last_error)));
  }

  std::string_view bytes;

 private:
  // What is not compressed is used where it lies. zlib checks it six times as fast as miniz would.
  bool view(mz_zip_archive& zip, const mz_zip_archive_file_stat& entry) {
    const auto keep = [](void* view, mz_uint64 /*offset*/, const void* data, std::size_t size) {
      *static_cast<std::string_view*>(view) = {static_cast<const char*>(data), size};
      return size;
    };
    if (!mz_zip_reader_extract_to_callback(&zip, entry.m_file_index, keep, &bytes,
                                           MZ_ZIP_FLAG_COMPRESSED_DATA))
      return false;
    zip.m_last_error = MZ_ZIP_CRC_CHECK_FAILED;
    return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) == entry.m_crc32;
  }

  bool inflate(mz_zip_archive& zip, const mz_zip_archive_file_stat& entry) {
    // Memory is taken for the size that the archive claims, and Deflate cannot do better than this.
    constexpr std::uint64_t best_ratio = 1032;
    zip.m_last_error = MZ_ZIP_INVALID_HEADER_OR_CORRUPTED;
    if (entry.m_uncomp_size / best_ratio > std::min<std::uint64_t>(entry.m_comp_size, zip.m_archive_size))
      return false;
    std::size_t size = 0;
    inflated_.reset(mz_zip_reader_extract_to_heap(&zip, entry.m_file_index, &size, 0));
    bytes = {static_cast<const char*>(inflated_.get()), size};
    return inflated_ != nullptr;
  }

  std::unique_ptr<void, void (*)(void*)> inflated_{nullptr, mz_free};
};

// Only the distinct texts are decoded.
void read_labels(const NpyView& array, TableColumn& column, const std::string& origin) {
  const std::size_t rows =
      std::reduce(array.shape.begin(), array.shape.end(), std::size_t{1}, std::multiplies());
  Labels labels;
  reserve_numbers(column.numbers, rows);
  for (std::size_t at = 0, size = rows > 0 ? array.data.size() / rows : 0; at < array.data.size(); at += size)
    column.numbers.push_back(labels.number_of(array.data.substr(at, size)));
  for (const std::string_view element : labels.texts())
    column.labels.push_back(to_texts({array.dtype, {}, element}, origin).at(0));
}

// The whole number 7 becomes the label "7", whatever its type was, and NaN an empty one.
void label_numbers(TableColumn& column) {
  std::unordered_map<double, double> known;
  for (double& number : column.numbers) {
    // NaN is equal to no key, and infinity is no id.
    const double key = std::isnan(number) ? INFINITY : number + 0.0;
    const auto [entry, is_new] = known.try_emplace(key, static_cast<double>(known.size()));
    number = entry->second;
    if (!is_new) continue;
    const bool is_whole = std::abs(key) <= 0x1p53 && key == std::floor(key);
    column.labels.push_back(is_whole          ? fmt::format("{:.0f}", key)
                            : key == INFINITY ? ""
                                              : fmt::to_string(key));
  }
}

// Labels from memory may come in any order, and the order of ids is that of their first rows.
void order_labels(TableColumn& column) {
  std::vector<std::string> labels;
  std::vector<double> places(column.labels.size(), -1);
  for (double& number : column.numbers) {
    double& place = places[static_cast<std::size_t>(number)];
    if (place < 0) {
      place = static_cast<double>(labels.size());
      labels.push_back(std::move(column.labels[static_cast<std::size_t>(number)]));
    }
    number = place;
  }
  column.labels = std::move(labels);
}

// A data frame has a column as text if it marks a missing number by a word or a point.
bool read_labels_as_numbers(TableColumn& column) {
  std::vector<double> values;
  for (const std::string& label : std::exchange(column.labels, {})) {
    if (!parse_number(label) && !says_missing(label)) return false;
    values.push_back(parse_number(label).value_or(NAN));
  }
  for (double& number : column.numbers) number = values[static_cast<std::size_t>(number)];
  return true;
}

TableColumn read_npz_entry(mz_zip_archive& zip, mz_uint index, const std::string& path,
                           const ExpectedColumns& expected) {
  mz_zip_archive_file_stat entry{};
  mz_zip_reader_file_stat(&zip, index, &entry);
  const std::string_view file = entry.m_filename;
  if (!file.ends_with(".npy"))
    throw UserError(fmt::format("{} is a workbook or an archive, not a table; save it as CSV or .npz", path));
  const std::string name(file.substr(0, file.size() - 4));
  TableColumn column{name, expected(name)};
  if (column.kind == CellKind::ignored) return column;
  const std::string origin = fmt::format("{}: `{}`", path, name);
  const Member member(zip, entry, origin);
  const NpyView array = parse_npy(member.bytes, origin);
  if (std::ranges::count_if(array.shape, [](std::int64_t extent) { return extent != 1; }) > 1)
    throw UserError(fmt::format("{} has {} dimensions; a column has one", origin, array.shape.size()));
  if (column.kind == CellKind::text || (column.kind == CellKind::id && holds_text(array))) {
    read_labels(array, column, origin);
    return column;
  }
  column.numbers = to_doubles(array, origin);
  if (column.kind == CellKind::id) label_numbers(column);
  return column;
}

void add_column(Table& table, TableColumn column) {
  if (column.kind == CellKind::ignored) return;
  const std::int64_t rows = std::ssize(column.numbers);
  if (!table.columns.empty() && rows != table.rows)
    throw UserError(fmt::format("{}: `{}` has {} values, but `{}` has {}", table.path, column.name, rows,
                                table.columns[0].name, table.rows));
  table.rows = rows;
  table.columns.push_back(std::move(column));
}

void read_npz(std::string_view content, Table& table, const ExpectedColumns& expected) {
  mz_zip_archive zip{};
  if (!mz_zip_reader_init_mem(&zip, content.data(), content.size(), 0))
    throw UserError(fmt::format("{} is damaged: {}", table.path, mz_zip_get_error_string(zip.m_last_error)));
  const std::unique_ptr<mz_zip_archive, mz_bool (*)(mz_zip_archive*)> closer(&zip, mz_zip_reader_end);
  for (mz_uint index = 0; index < mz_zip_reader_get_num_files(&zip); ++index)
    add_column(table, read_npz_entry(zip, index, table.path, expected));
}

void read_from_file(Table& table, const ExpectedColumns& expected, const std::function<void()>& on_header) {
  const FileContent content = map_file(table.path);
  const std::string_view text = content.text();
  if (text.starts_with("PK\3\4") || text.starts_with("PK\5\6")) {
    read_npz(text, table, expected);
    on_header();
  } else if (is_utf16(text)) {
    read_csv(from_utf16(text, table.path), table, expected, on_header);
  } else {
    read_csv(text, table, expected, on_header);
  }
}

}  // namespace

TableColumn copy_column(const Column& given, CellKind kind, std::string_view origin) {
  const auto refuse = [&](std::string_view why) {
    return UserError(fmt::format("{}: `{}` {}", origin, given.name, why));
  };
  if (given.gpu) throw refuse("must be in host memory");
  const bool has_labels =
      kind == CellKind::text ||
      ((kind == CellKind::id || kind == CellKind::number_or_empty) && !given.labels.empty());
  if (!has_labels && kind != CellKind::unknown && !given.labels.empty()) throw refuse("must hold numbers");
  const std::span values(static_cast<const double*>(given.data), given.size);
  const auto is_label = [&](double index) {
    return index >= 0 && index < static_cast<double>(given.labels.size());
  };
  if (has_labels && !std::ranges::all_of(values, is_label)) throw refuse("must hold names");
  TableColumn column{.name = given.name, .kind = kind, .labels = given.labels};
  reserve_numbers(column.numbers, values.size());
  column.numbers.assign_range(values);
  if (kind == CellKind::id) has_labels ? order_labels(column) : label_numbers(column);
  if (kind == CellKind::number_or_empty && has_labels && !read_labels_as_numbers(column))
    throw refuse("must hold numbers");
  return column;
}

std::string Table::where(std::int64_t row) const {
  if (lines.empty()) return row < 0 ? path : fmt::format("{}, row {}", path, row);
  const auto& [known_row, line] = *std::prev(lines.upper_bound(row));
  return fmt::format("{}:{}", path, line + row - known_row);
}

Table read_table(const TableSource& source, const ExpectedColumns& expected,
                 const std::function<void(const Table&)>& check_header, std::string_view role) {
  Table table{.path = source.file.empty() ? role : source.file};
  const auto check = [&] {
    std::set<std::string_view> seen;
    for (const TableColumn& column : table.columns)
      if (!seen.insert(column.name).second)
        throw UserError(fmt::format("{}: the column `{}` appears twice", table.where(), column.name));
    if (check_header) check_header(table);
  };
  for (const Column& given : source.columns)
    if (const CellKind kind = expected(given.name); kind != CellKind::ignored)
      add_column(table, copy_column(given, kind, table.path));
  source.file.empty() ? check() : read_from_file(table, expected, check);
  if (table.columns.empty() && table.rows > 0)
    throw UserError(fmt::format("{} has no columns to use", table.path));
  if (table.rows == 0) throw UserError(fmt::format("{} has no rows", table.path));
  return table;
}

}  // namespace odec
