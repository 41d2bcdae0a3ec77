// A table whose headings come from a fixed list, and whose rows may belong to single runs or subjects.
#pragma once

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

// Throws UserError for an id that is empty or not UTF-8.
void check_ids(const Table& table, const TableColumn& ids);
// Appends those that are new. As in all matching of ids, 7 and 7.0 are the same unless both occur in one
// list.
void add_new_ids(std::vector<std::string>& ids, std::span<const std::string> more);

// Its members throw UserError with the file, the line and the cause.
class RunTable {
 public:
  // Beside these headings it takes `run` and `id`. All but the role `doses` hold only numbers.
  RunTable(InputFiles& files, std::string_view role, const TableSource& source,
           std::vector<std::string> headings);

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

  // `append` adds the time table's rows for one run's rows of this one: `rows` in all, each `width` wide.
  using Append = std::function<void(RowsOfRun, std::vector<double>&)>;
  HostTimeTable by_run(const Subjects& subjects, std::size_t rows, std::size_t width,
                       const Append& append) const;

 private:
  void read_run_numbers();
  void check_run_numbers(const Subjects& subjects) const;
  std::vector<std::int32_t> ranges_by_id(const Subjects& subjects, std::span<const std::int32_t> own) const;

  const Table* table_;
  std::map<std::string, const TableColumn*> columns_;
  const TableColumn *runs_ = nullptr, *ids_ = nullptr;
  std::int64_t first_run_ = 0, last_run_ = 0;
};

}  // namespace odec
