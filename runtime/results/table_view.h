// The one layout of a result's tables, behind the CSV, the preview and Python's data frames.
#pragma once

#include <functional>
#include <variant>

#include "odec/result.h"

namespace odec {

using TableCell = std::variant<std::int64_t, float, double, std::string_view>;

// It has a row for each of `parts`, such as times or windows, within each of `runs`. It reads the result's
// arrays in place.
struct TableView {
  struct ColumnView {
    std::string heading;
    std::function<TableCell(std::int64_t run, std::int64_t part)> value;
    std::function<Array(std::int64_t runs, std::int64_t parts)> copy;  // all its values, in the rows' order
    std::vector<std::string> labels;  // of a column of text, whose values are indices into these

    TableCell cell(std::int64_t run, std::int64_t part) const {
      const TableCell found = value(run, part);
      return labels.empty() ? found : std::string_view(labels.at(std::get<std::int64_t>(found)));
    }
  };

  std::int64_t runs = 0;
  std::int64_t parts = 1;
  std::vector<ColumnView> columns;

  std::int64_t rows() const { return runs * parts; }
};

// Throws UserError if the result lacks the table, or has it on a GPU.
TableView view_of(const Result& result, std::string_view table);

}  // namespace odec
