// Forcing, doses and measured data, from the tables that users supply to the rows of abi::TimeTable.
#pragma once

#include "runtime/job/records.h"

namespace odec {

// The tables of --input, --doses, --observe and --records, and what they say before there is a program.
struct ForcingFiles {
  std::optional<RunTable> input, doses, observations;
  std::shared_ptr<const Records> records;
  std::vector<std::string> dosed;  // states, sorted

  // The table that has the observations, or null.
  const RunTable* observed() const {
    return records ? &records->rows() : observations ? &*observations : nullptr;
  }
  std::vector<const RunTable*> given() const {
    std::vector<const RunTable*> tables;
    if (input) tables.push_back(&*input);
    if (doses) tables.push_back(&*doses);
    if (observed() != nullptr) tables.push_back(observed());
    return tables;
  }
};

// Both throw UserError with the file, the line and the cause.
ForcingFiles read_forcing(const Options& options, const abi::Manifest& model, InputFiles& files);
// In the order of SolveArguments::time_tables. Those that come from observations and records are empty.
std::vector<HostTimeTable> make_time_tables(const Options& options, const ForcingFiles& forcing,
                                            const abi::Manifest& program, InputFiles& files,
                                            const Subjects& subjects);

}  // namespace odec
