// The one reader of the tables that users supply.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "odec/options.h"

namespace odec {

enum class CellKind {
  unknown,  // no column of this name is expected; it is read as numbers
  number,
  number_or_empty,  // an empty cell is NaN, and so is one that says NA
  text,
  id,       // text, into which numbers are turned
  ignored,  // the column is left out of the table
};

// What the caller expects under a heading. This also tells the header from the title lines above it.
using ExpectedColumns = std::function<CellKind(std::string_view heading)>;

struct TableColumn {
  std::string name;
  CellKind kind = CellKind::unknown;
  std::vector<double> numbers;
  std::vector<std::string> labels;  // of text and ids, whose numbers are indices into these
};

struct Table {
  std::string path;
  std::vector<TableColumn> columns;
  std::int64_t rows = 0;
  // Row to line, wherever a row is not on the line after its predecessor. The header is row -1.
  std::map<std::int64_t, std::int64_t> lines;

  // "runs.csv:7", to start a message with.
  std::string where(std::int64_t row = -1) const;
};

// Throws UserError unless it is in host memory and of that kind. `origin` starts the message.
TableColumn copy_column(const Column& given, CellKind kind, std::string_view origin);

// Reads a .npz file, or text with any common separator and decimal mark, or copies columns from memory, which
// messages then call `role`. The table has at least one row and no heading twice. Throws UserError with the
// file, the line and the cause. With `check_header`, the caller can reject unknown headings before the rows
// are read.
Table read_table(const TableSource& source, const ExpectedColumns& expected,
                 const std::function<void(const Table&)>& check_header = {}, std::string_view role = "table");

}  // namespace odec
