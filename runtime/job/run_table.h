// A table whose headings come from a fixed list, and whose rows may belong to single runs or subjects.
#pragma once

#include <cmath>
#include <map>
#include <span>

#include "runtime/job/input_files.h"

namespace odec {

// What a column `run` or `id` can refer to.
struct Subjects {
  std::int64_t runs = 1;
  std::int64_t table_rows = 0;       // of --table
  std::span<const std::string> ids;  // each has an equal share of adjacent runs
};

// The rows of an abi::TimeTable.
struct HostTimeTable {
  std::vector<double> rows;
  std::vector<std::int32_t> ranges{0, 0};  // one pair for all runs, or one for each
};

// One run's or subject's rows of a table.
struct RowsOfRun {
  std::span<const std::int64_t> order;  // of the whole table; empty where those rows are adjacent already
  std::int64_t begin, size;

  std::int64_t operator[](std::int64_t i) const { return order.empty() ? begin + i : order[begin + i]; }
};

[[noreturn]] void refuse_not_finite(const Table& table, const TableColumn& column, std::int64_t row);
inline double finite_cell(const Table& table, const TableColumn& column, std::int64_t row) {
  if (!std::isfinite(column.numbers[row])) refuse_not_finite(table, column, row);
  return column.numbers[row];
}

// Its members throw UserError with the file, the line and the cause.
class RunTable {
 public:
  // Beside these headings it takes `run` and `id`. Without `kind_of` they hold numbers. A message lists only
  // the first `listed` of them, and calls the others the model's parameters.
  RunTable(InputFiles& files, std::string_view role, const TableSource& source,
           std::vector<std::string> headings, const ExpectedColumns& kind_of = {},
           std::size_t listed = SIZE_MAX);

  const Table& table() const { return *table_; }
  const TableColumn* find(const std::string& name) const;
  const TableColumn& operator[](const std::string& name) const;

  // The lowest and highest number in the column `run`; 0 without one.
  std::int64_t first_run() const { return first_run_; }
  std::int64_t last_run() const { return last_run_; }
  // In the order of their first rows.
  std::span<const std::string> ids() const {
    return ids_ != nullptr ? ids_->labels : std::span<const std::string>();
  }

  // A place among those, or 0 without them.
  std::size_t id_of(std::int64_t row) const {
    return ids_ != nullptr ? static_cast<std::size_t>(ids_->numbers[row]) : 0;
  }
  // For each of the batch's ids its place among this table's, or -1.
  std::vector<std::int64_t> places_of(std::span<const std::string> batch_ids) const;

  // `append` adds the time table's rows for one run's rows of this one: about `rows` in all, each `width`
  // wide.
  using Append = std::function<void(RowsOfRun, std::vector<double>&)>;
  HostTimeTable by_run(const Subjects& subjects, std::size_t rows, std::size_t width,
                       const Append& append) const;
  // The same for several time tables at once.
  using AppendToEach = std::function<void(RowsOfRun, std::span<HostTimeTable>)>;
  std::vector<HostTimeTable> by_run(const Subjects& subjects, const std::vector<std::size_t>& widths,
                                    const AppendToEach& append) const;

 private:
  void read_run_numbers();
  void check_run_numbers(const Subjects& subjects) const;

  const Table* table_;
  std::map<std::string, const TableColumn*> columns_;
  const TableColumn *runs_ = nullptr, *ids_ = nullptr;
  std::int64_t first_run_ = 0, last_run_ = 0;
};

}  // namespace odec
