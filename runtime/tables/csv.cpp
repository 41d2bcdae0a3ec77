// The header and the separator are found together: of all ways to split one of the first lines, the best has
// only expected names and is followed by as many numbers. The rows are then read in one pass.
#include "runtime/tables/csv.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "compiler/support/errors.h"
#include "compiler/support/text.h"
#include "runtime/tables/columns.h"
#include "runtime/tables/number_cells.h"
#include "runtime/tables/records.h"

namespace odec {
namespace {

constexpr int lines_searched_for_header = 200;
constexpr int rows_before_estimate = 4096;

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
  if (text.substr(0, 4096).contains('\0'))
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
