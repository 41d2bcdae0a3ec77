#pragma once

#include <charconv>

#include "runtime/tables/table.h"

namespace odec {

// With a point or a comma for its decimal mark.
bool is_number(std::string_view cell);
// As R, NONMEM, spreadsheets, databases and Python write that a value is missing.
bool says_missing(std::string_view cell);

// Reads a file's numbers with either decimal mark, and refuses the file if its mark might as well group
// thousands. The separator tells which mark to expect: semicolons are used where it is the comma. The other
// mark is believed only if some number proves it, as 0.5 and 1.25 do and 1.200 does not.
class NumberCells {
 public:
  NumberCells(const Table& table, bool expects_comma) : table_(table), expects_comma_(expects_comma) {}

  // The cell must outlive this.
  double read(std::string_view cell, const TableColumn& column, std::int64_t line) {
    double value = 0;
    const auto [end, error] = std::from_chars(cell.begin(), cell.end(), value);
    const bool is_plain = error == std::errc() && end == cell.end();
    return is_plain && point_.is_decimal ? value : read_with_care(cell, column, line);
  }

  // After the last cell.
  void check_marks() const;

 private:
  struct Mark {
    char character;
    std::string_view name;
    std::string_view first_cell;
    std::int64_t first_line = 0;
    bool is_decimal = false;
  };

  double read_with_care(std::string_view cell, const TableColumn& column, std::int64_t line);
  static void note(Mark& mark, bool is_expected, std::string_view cell, std::int64_t line);

  const Table& table_;
  bool expects_comma_;
  Mark point_{'.', "point"}, comma_{',', "comma"};
};

}  // namespace odec
