#include "runtime/tables/number_cells.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "compiler/support/errors.h"
#include "compiler/support/text.h"

namespace odec {
namespace {

std::optional<double> parse_with_comma(std::string_view cell) {
  return parse_number(replaced(cell, ",", "."));
}

bool may_group_thousands(std::string_view cell, char mark) {
  const std::string_view digits = cell.substr(cell.find_first_of("0123456789.,"));
  const std::size_t at = digits.find(mark);
  return at >= 1 && at <= 3 && digits[0] != '0' && digits.size() == at + 4 &&
         digits.find_first_of("eEdD") == std::string_view::npos;
}

}  // namespace

bool says_missing(std::string_view cell) {
  constexpr std::string_view words[] = {"", "na", "n/a", "#n/a", "<na>", ".", "null", "none"};
  return std::ranges::contains(words, lower_case(cell));
}

bool is_number(std::string_view cell) { return parse_with_comma(cell).has_value(); }

void NumberCells::note(Mark& mark, bool is_expected, std::string_view cell, std::int64_t line) {
  if (mark.is_decimal || !cell.contains(mark.character)) return;
  if (mark.first_line == 0) mark.first_cell = cell, mark.first_line = line;
  mark.is_decimal = is_expected || !may_group_thousands(cell, mark.character);
}

double NumberCells::read_with_care(std::string_view cell, const TableColumn& column, std::int64_t line) {
  if (cell.empty() && column.kind == CellKind::number_or_empty) return NAN;
  if (const auto plain = parse_number(cell)) {
    note(point_, !expects_comma_, cell, line);
    return *plain;
  }
  if (const auto value = parse_with_comma(cell)) {
    note(comma_, expects_comma_, cell, line);
    return *value;
  }
  if (column.kind == CellKind::number_or_empty && says_missing(cell)) return NAN;
  if (cell.empty())
    throw UserError(fmt::format("{}:{}: the cell for `{}` is empty", table_.path, line, column.name));
  const bool grouped =
      cell.find_first_not_of("0123456789+-.,' ") == std::string_view::npos && cell.size() > 4;
  throw UserError(fmt::format("{}:{}: `{:.60}` in the column `{}` is not a number{}", table_.path, line, cell,
                              column.name, grouped ? "; write numbers without thousands separators" : ""));
}

void NumberCells::check_marks() const {
  if (comma_.first_line != 0 && point_.first_line != 0)
    throw UserError(
        fmt::format("{}:{}: `{}` has a comma, but `{}` on line {} has a point; use one decimal mark "
                    "and no thousands separators",
                    table_.path, comma_.first_line, comma_.first_cell, point_.first_cell, point_.first_line));
  for (const Mark& mark : {point_, comma_})
    if (mark.first_line != 0 && !mark.is_decimal)
      throw UserError(
          fmt::format("{}:{}: the {} in `{}` may be a decimal mark or a thousands separator; write "
                      "the number with a decimal {}, or with no mark",
                      table_.path, mark.first_line, mark.name, mark.first_cell,
                      expects_comma_ ? comma_.name : point_.name));
}

}  // namespace odec
