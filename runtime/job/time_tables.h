// Forcing, doses and measured data, from the tables that users supply to the rows of abi::TimeTable.
#pragma once

#include "runtime/abi/manifest.h"
#include "runtime/job/run_table.h"

namespace odec {

// The tables of --input and --doses, and what they say before there is a program.
struct ForcingFiles {
  std::optional<RunTable> input, doses;
  std::vector<std::string> dosed;  // states, sorted

  std::vector<const RunTable*> given() const {
    std::vector<const RunTable*> tables;
    if (input) tables.push_back(&*input);
    if (doses) tables.push_back(&*doses);
    return tables;
  }
};

// Both throw UserError with the file, the line and the cause.
ForcingFiles read_forcing(const Options& options, const abi::Manifest& model, InputFiles& files);
// In the order of SolveArguments::time_tables.
std::vector<HostTimeTable> make_time_tables(const Options& options, const ForcingFiles& forcing,
                                            const abi::Manifest& program, InputFiles& files,
                                            const Subjects& subjects);

}  // namespace odec
