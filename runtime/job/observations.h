// Observations, from either kind of table, to the rows that the kernel and the result need.
#pragma once

#include "runtime/abi/manifest.h"
#include "runtime/job/run_table.h"

namespace odec {

struct ObservationTables {
  HostTimeTable sorted;      // abi::observation_table
  HostTimeTable as_written;  // t and the data, with the same ranges
  HostTimeTable last_times;  // a row for each run that has any
};

struct Observation {
  double time;  // as the kernel counts it
  double written_time;
  std::size_t cells;  // the place of its first one in a list
};

// Writes observations in the form that the program reads.
class ObservationWriter {
 public:
  explicit ObservationWriter(const abi::Manifest& program) : program_(program) {}

  // Of the members of ObservationTables.
  std::vector<std::size_t> widths() const;
  // The datum in this row for one of the program's `observed`, or NaN. Throws UserError if its distribution
  // cannot yield it.
  double datum(const Table& table, const TableColumn& column, std::int64_t row, std::size_t observed) const;
  // One run's observations, in the file's order, to tables of those widths.
  void append(std::span<const Observation> observations, std::span<const double> cells, double last_time,
              std::span<HostTimeTable> out);

 private:
  const abi::Manifest& program_;
  std::vector<std::size_t> order_;
};

// The table of --observe. These throw UserError with the file, the line and the cause.
RunTable read_observations(InputFiles& files, const TableSource& source, const abi::Manifest& model);
// The parameters that it has columns for.
std::vector<std::string> per_row_parameters(const RunTable& observations, const abi::Manifest& model);
ObservationTables observation_tables(const RunTable& observations, const abi::Manifest& program,
                                     const Subjects& subjects);

}  // namespace odec
