#include "runtime/tables/array_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "compiler/support/errors.h"
#include "compiler/support/files.h"
#include "runtime/tables/npy.h"
#include "runtime/tables/number_cells.h"
#include "runtime/tables/records.h"

namespace odec {
namespace {

constexpr std::uint64_t max_file_size = 1 << 30;
constexpr int lines_searched_for_separator = 30;

void check_size(const NumberArray& array) {
  if (std::ssize(array.values) > max_matrix_entries)
    throw UserError(
        fmt::format("{} has more than the limit of {} numbers", array.origin, max_matrix_entries));
}

NumberArray from_npy(std::string_view content, const std::string& origin) {
  const NpyView view = parse_npy(content, origin);
  NumberArray array{view.shape, to_doubles(view, origin), origin};
  check_size(array);
  if (!view.is_in_c_order) {
    const std::vector<double> stored = array.values;
    for (std::size_t i = 0; i < stored.size(); ++i) {
      std::size_t rest = i, place = 0;
      for (const std::int64_t extent : array.shape) {
        place = place * extent + rest % extent;
        rest /= extent;
      }
      array.values[place] = stored[i];
    }
  }
  if (const auto missing = std::ranges::find_if(array.values, [](double x) { return std::isnan(x); });
      missing != array.values.end())
    throw UserError(fmt::format("{}: entry {} is not a number", origin, missing - array.values.begin() + 1));
  return array;
}

// Skips comments, and drops the empty cells that a separator at the end of a line leaves.
bool advance_to_row(Records& record) {
  while (record.next()) {
    while (record.cells.size() > 1 && record.cells.back().empty()) record.cells.pop_back();
    if (!record.is_comment) return true;
  }
  return false;
}

// The one under which the first lines have the most numbers, and then the fewest other cells.
char find_separator(std::string_view text) {
  const auto score = [&](char separator) {
    std::int64_t clean = 0, numbers = 0;
    Records record(text, separator);
    for (int i = 0; i < lines_searched_for_separator && advance_to_row(record); ++i) {
      const std::int64_t own = std::ranges::count_if(record.cells, is_number);
      numbers += own;
      if (std::ranges::all_of(std::span(record.cells).subspan(1), is_number)) clean += own;
    }
    return std::pair(clean, numbers);
  };
  return std::ranges::max(separators, {}, score);
}

class TextReader {
 public:
  TextReader(std::string_view text, const std::string& origin)
      : record_(text, find_separator(text)),
        table_{.path = origin},
        numbers_(table_, record_.separator() == ';'),
        array_{.origin = origin} {}

  NumberArray read() && {
    skip_header();
    const std::int64_t first_line = record_.line;
    const std::size_t width = record_.cells.size();
    const bool starts_with_numbering = counts_up(std::span(record_.cells).subspan(has_labels_ ? 1 : 0));
    do read_row(width, first_line);
    while (advance_to_row(record_));
    numbers_.check_marks();

    const auto columns = static_cast<std::int64_t>(width - (has_labels_ ? 1 : 0));
    const std::int64_t rows = std::ssize(array_.values) / columns;
    if (starts_with_numbering && !has_header_ && rows == columns + 1)
      fail(first_line,
           "this row may be numbers, or a header that numbers the columns; remove it, or write its numbers "
           "with decimal marks");
    array_.shape = rows == 1 || columns == 1 ? std::vector{rows * columns} : std::vector{rows, columns};
    return std::move(array_);
  }

 private:
  [[noreturn]] void fail(std::int64_t line, std::string_view cause) const {
    throw UserError(fmt::format("{}:{}: {}", array_.origin, line, cause));
  }

  static bool counts_up(std::span<const std::string_view> cells) {
    const std::size_t first = cells.front() == "0" ? 0 : 1;
    for (std::size_t i = 0; i < cells.size(); ++i)
      if (cells[i] != std::to_string(first + i)) return false;
    return cells.size() > 2;
  }

  // Numbers pass for labels only if they are whole and rise, since otherwise a cell may just be missing.
  static bool are_labels(std::span<const std::string_view> cells) {
    double last = -1;
    for (const std::string_view cell : cells) {
      if (!is_number(cell)) continue;
      if (cell.find_first_not_of("0123456789") != std::string_view::npos || *parse_number(cell) <= last)
        return false;
      last = *parse_number(cell);
    }
    return true;
  }

  // A header has no numbers, or none above its labels. Labels that are numbers are known by such a corner, or
  // by a header that is one cell short, as R writes it.
  void skip_header() {
    std::size_t header_width = 0;
    while (advance_to_row(record_)) {
      const std::vector<std::string_view>& cells = record_.cells;
      const bool has_corner =
          cells.front().empty() && !has_labels_ && are_labels(std::span(cells).subspan(1));
      if (has_corner || std::ranges::none_of(cells, is_number)) {
        has_header_ = true;
        has_labels_ = has_corner;
        header_width = cells.size();
        continue;
      }
      if (header_width > cells.size() && record_.separator() != ' ')
        fail(record_.line,
             fmt::format("this row's length is {}, but the header's is {}", cells.size(), header_width));
      const bool has_row_names = has_header_ && record_.is_quoted[0] && cells.size() == header_width + 1;
      has_labels_ = cells.size() > 1 && (has_labels_ || has_row_names || !is_number(cells.front()));
      has_words_for_labels_ = has_labels_ && !is_number(cells.front());
      return;
    }
    throw UserError(fmt::format("{} has no numbers", array_.origin));
  }

  void read_row(std::size_t width, std::int64_t first_line) {
    const std::vector<std::string_view>& cells = record_.cells;
    if (record_.has_open_quote) fail(record_.line, "a quote is never closed");
    if (cells.size() != width)
      fail(record_.line, fmt::format("this row's length is {}, but that of line {} is {}", cells.size(),
                                     first_line, width));
    if (has_words_for_labels_ && !has_header_ && is_number(cells.front()))
      fail(first_line,
           fmt::format("the first cell is not a number, and no label either, since line {} has none",
                       record_.line));
    if (const std::string label = lower_case(cells.front());
        has_labels_ && (label == "total" || label == "sum"))
      fail(record_.line,
           fmt::format("`{}` may be the sum of the other rows; remove it, or give it another label",
                       cells.front()));
    for (std::size_t i = has_labels_ ? 1 : 0; i < width; ++i) {
      if (columns_.size() <= i) columns_.resize(i + 1), columns_[i].name = std::to_string(i + 1);
      if (std::isnan(array_.values.emplace_back(numbers_.read(cells[i], columns_[i], record_.line))))
        fail(record_.line, fmt::format("`{}` in the column `{}` is not a number", cells[i], i + 1));
    }
    check_size(array_);
  }

  Records record_;
  Table table_;
  NumberCells numbers_;
  NumberArray array_;
  std::vector<TableColumn> columns_;  // only for messages
  bool has_header_ = false;
  bool has_labels_ = false;
  bool has_words_for_labels_ = false;
};

}  // namespace

NumberArray parse_array(std::string_view content, const std::string& origin) {
  if (content.starts_with("\x93NUMPY")) return from_npy(content, origin);
  if (is_utf16(content)) return parse_array(from_utf16(content, origin), origin);
  if (content.substr(0, 4096).contains('\0'))
    throw UserError(fmt::format("{} is not text; save the array as CSV, or as .npy", origin));
  constexpr std::string_view byte_order_mark = "\ufeff";
  if (content.starts_with(byte_order_mark)) content.remove_prefix(byte_order_mark.size());
  return TextReader(content, origin).read();
}

NumberArray read_array(const std::filesystem::path& path) {
  return parse_array(read_file(path, max_file_size), path.string());
}

}  // namespace odec
