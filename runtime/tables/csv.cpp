// The header and the separator are found together: of all ways to split one of the first lines, the best has
// only expected names and is followed by as many numbers. The rows are then read in one pass.
#include "runtime/tables/csv.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "compiler/support/errors.h"
#include "compiler/support/text.h"
#include "runtime/tables/columns.h"
#include "runtime/tables/number_cells.h"

namespace odec {
namespace {

// In order of preference. With one column the semicolon wins, so that a comma is a decimal mark.
constexpr std::string_view separators = ";\t,| ";
constexpr int lines_searched_for_header = 200;
constexpr int rows_before_estimate = 4096;

// Splits text into records as RFC 4180 does. The separator ' ' stands for any run of blanks.
class Records {
 public:
  Records(std::string_view text, char separator) : text_(text), separator_(separator) {}

  std::vector<std::string_view> cells;  // trimmed, and without their quotes
  std::array<bool, 2> is_quoted{};      // the first two of them
  std::int64_t line = 0;
  bool is_comment = false;  // the record stands behind a `#`
  bool has_open_quote = false;

  char separator() const { return separator_; }
  double share_read() const { return static_cast<double>(at_) / static_cast<double>(text_.size()); }

  // Skips blank records. Returns false at the end.
  bool next() {
    while (at_ < text_.size()) {
      const bool quoted = text_[at_] == '"';
      read_record();
      // A lone "" is how a missing value in a single column is written.
      if ((quoted && cells.size() == 1) || !std::ranges::all_of(cells, &std::string_view::empty)) return true;
    }
    return false;
  }

 private:
  char peek() const { return at_ < text_.size() ? text_[at_] : '\n'; }
  bool at_line_end() const { return peek() == '\n' || peek() == '\r'; }
  bool at_blank() const { return peek() == ' ' || (peek() == '\t' && separator_ != '\t'); }
  bool at_separator() const { return separator_ == ' ' ? at_blank() : peek() == separator_; }
  void skip_blanks() {
    while (at_blank()) ++at_;
  }

  bool at_spreadsheet_error() const {
    constexpr std::string_view errors[] = {"#N/A",  "#NV",   "#DIV/0", "#VALUE!",
                                           "#REF!", "#NUM!", "#NAME?", "#NULL!"};
    return std::ranges::any_of(errors,
                               [&](std::string_view error) { return text_.substr(at_).starts_with(error); });
  }

  // Most lines have neither blanks nor quotes nor a comment, and are only cut at their separators.
  bool read_plain_record() {
    const char *cell = text_.data() + at_, *const end = text_.data() + text_.size(), separator = separator_;
    for (const char* next = cell; next != end; ++next) {
      const auto c = static_cast<signed char>(*next);
      if (c > '#' && c != separator) continue;
      if (c != separator && c != '\n' && c != '\r') break;
      if (c == ' ' && next == cell) break;
      cells.emplace_back(cell, next);
      cell = next + 1;
      if (c == separator) continue;
      at_ = next - text_.data();
      return true;
    }
    cells.clear();
    return false;
  }

  void read_record() {
    cells.clear();
    line = next_line_++;
    has_open_quote = is_comment = false;
    is_quoted = {};
    if (!read_plain_record()) read_any_record();
    if (peek() == '\r') ++at_;
    if (peek() == '\n') ++at_;
  }

  void read_any_record() {
    skip_blanks();
    is_comment = peek() == '#' && !at_spreadsheet_error();
    if (is_comment) ++at_;
    for (;; ++at_) {
      skip_blanks();
      cells.push_back(read_cell());
      if (at_line_end()) break;
    }
  }

  std::string_view read_cell() {
    const std::size_t begin = at_;
    if (peek() == '"') skip_quoted();
    while (!at_line_end() && !at_separator()) ++at_;
    const std::string_view cell = trimmed(text_.substr(begin, at_ - begin));
    const bool quoted = cell.size() >= 2 && cell.front() == '"' && cell.back() == '"';
    if (cells.size() < is_quoted.size()) is_quoted[cells.size()] = quoted;
    return quoted ? trimmed(cell.substr(1, cell.size() - 2)) : cell;
  }

  void skip_quoted() {
    std::size_t end = text_.find('"', at_ + 1);
    while (end != std::string_view::npos && text_.substr(end).starts_with("\"\""))
      end = text_.find('"', end + 2);
    const auto line_breaks = std::ranges::count(text_.substr(at_, end - at_), '\n');
    // A stray quote in a comment must not swallow the rows after it.
    has_open_quote = end == std::string_view::npos || (is_comment && line_breaks > 0);
    if (has_open_quote) return;
    next_line_ += line_breaks;
    at_ = end + 1;
  }

  std::string_view text_;
  char separator_;
  std::size_t at_ = 0;
  std::int64_t next_line_ = 1;
};

std::string unescaped(std::string_view cell) { return replaced(cell, "\"\"", "\""); }

// Joins what an unquoted `w[1,2]` was split into.
std::vector<std::string> headings(const Records& record) {
  std::vector<std::string> names;
  std::int64_t open = 0;
  for (const std::string_view cell : record.cells) {
    (open > 0 ? names.back() += record.separator() : names.emplace_back()) += unescaped(cell);
    open = std::max<std::int64_t>(open + std::ranges::count(cell, '[') - std::ranges::count(cell, ']'), 0);
  }
  while (!names.empty() && names.back().empty()) names.pop_back();
  return names;
}

// The cells of the first row below this record.
std::vector<std::string_view> next_row(Records record) {
  while (record.next()) {
    if (record.is_comment) continue;
    while (record.cells.size() > 1 && record.cells.back().empty()) record.cells.pop_back();
    return record.cells;
  }
  return {};
}

// The records, standing at the header.
Records find_header(std::string_view text, const Table& table, const ExpectedColumns& expected) {
  std::optional<Records> best;
  std::tuple<bool, bool, bool, std::int64_t, std::size_t> best_score;
  for (const char separator : separators) {
    Records record(text, separator);
    for (int i = 0; i < lines_searched_for_header && record.next(); ++i) {
      if (!record.is_comment && std::ranges::all_of(record.cells, is_number)) break;
      const std::vector<std::string> names = headings(record);
      if (names.empty() || std::ranges::any_of(names, is_number)) continue;
      const auto unknown = std::ranges::count_if(names, [&](const std::string& name) {
        return !name.empty() && expected(name) == CellKind::unknown;
      });
      const std::vector<std::string_view> row = next_row(record);
      const std::tuple score(unknown == 0, std::ranges::any_of(row, is_number), row.size() == names.size(),
                             std::ssize(names) - unknown, separator == ' ' ? 0 : names.size());
      if (!best || score > best_score) best = record, best_score = score;
    }
  }
  if (!best)
    throw UserError(fmt::format("{} has no header; its first line must name the columns", table.path));
  return *best;
}

constexpr int no_column = -1, skipped_column = -2;

// Adds the named columns to the table, and returns where each cell of a record goes.
std::vector<int> add_columns(const std::vector<std::string>& names, Table& table,
                             const ExpectedColumns& expected) {
  std::vector<int> targets;
  for (const std::string& name : names) {
    if (name.empty() || name.starts_with("Unnamed: ")) {
      targets.push_back(std::ranges::count(targets, skipped_column) == std::ssize(targets) ? skipped_column
                                                                                           : no_column);
    } else if (expected(name) == CellKind::ignored) {
      targets.push_back(skipped_column);
    } else {
      targets.push_back(static_cast<int>(table.columns.size()));
      table.columns.push_back({.name = name, .kind = expected(name)});
    }
  }
  return targets;
}

// R writes a name before each row, and no heading above it. One cell too many may also be a decimal comma or
// a remark, so the first must not pass for a value of the first column: it is quoted or a word where that
// holds numbers, and followed by more quoted text where that holds text.
bool has_row_names(Records record, const std::vector<int>& targets, const Table& table) {
  while (record.next()) {
    if (record.is_comment) continue;
    if (record.cells.size() != targets.size() + 1 || record.cells.back().empty() || targets[0] < 0)
      return false;
    const CellKind first = table.columns[targets[0]].kind;
    if (first == CellKind::text) return record.is_quoted[0] && record.is_quoted[1];
    if (first == CellKind::id) return record.is_quoted[0] && (record.is_quoted[1] || record.cells[0] == "1");
    return !is_number(record.cells[0]) || (record.is_quoted[0] && !record.is_quoted[1]);
  }
  return false;
}

// Early rows tend to be the shortest, so this is seldom too little. What is not filled is never touched.
void reserve_rows(Table& table, double share_read) {
  for (TableColumn& column : table.columns)
    reserve_numbers(column.numbers,
                    static_cast<std::size_t>(1.05 * static_cast<double>(table.rows) / share_read));
}

}  // namespace

void read_csv(std::string_view text, Table& table, const ExpectedColumns& expected,
              const std::function<void()>& on_header) {
  constexpr std::string_view byte_order_mark = "\ufeff";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  if (text.substr(0, 4096).find('\0') != std::string_view::npos)
    throw UserError(fmt::format("{} is not text; save the table as CSV in UTF-8, or as .npz", table.path));

  Records record = find_header(text, table, expected);
  const std::vector<std::string> names = headings(record);
  std::vector<int> targets = add_columns(names, table, expected);
  if (has_row_names(record, targets, table)) targets.insert(targets.begin(), skipped_column);
  std::int64_t last_line = table.lines[-1] = record.line;
  on_header();

  NumberCells numbers(table, record.separator() == ';' && names.size() > 1);
  std::vector<Labels> labels(table.columns.size());
  while (record.next()) {
    if (record.is_comment) continue;
    if (record.has_open_quote)
      throw UserError(fmt::format("{}:{}: a quote is never closed", table.path, record.line));
    if (record.cells.size() < targets.size()) record.cells.resize(targets.size());
    for (std::size_t i = 0; i < record.cells.size(); ++i) {
      const std::string_view cell = record.cells[i];
      const int target = i < targets.size() ? targets[i] : no_column;
      if (target == no_column && !cell.empty())
        throw UserError(fmt::format("{}:{}: `{:.60}` in cell {} has no heading above it", table.path,
                                    record.line, cell, i + 1));
      if (target < 0) continue;
      TableColumn& column = table.columns[target];
      column.numbers.push_back(column.kind == CellKind::text || column.kind == CellKind::id
                                   ? labels[target].number_of(cell)
                                   : numbers.read(cell, column, record.line));
    }
    if (record.line != last_line + 1) table.lines[table.rows] = record.line;
    last_line = record.line;
    if (++table.rows == rows_before_estimate) reserve_rows(table, record.share_read());
  }
  for (std::size_t i = 0; i < labels.size(); ++i)
    for (const std::string_view text : labels[i].texts()) table.columns[i].labels.push_back(unescaped(text));
  numbers.check_marks();
}

}  // namespace odec
