// ForcingTables, doses and measured data, from the tables that users supply to the rows of abi::TimeTable.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "odec/options.h"
#include "runtime/abi/manifest.h"
#include "runtime/job/input_files.h"

namespace odec {

struct HostTimeTable {
  std::vector<double> rows;
  std::vector<std::int32_t> ranges{0, 0};  // one pair for all runs, or one for each
};

// The tables of --input and --doses, and what they say before there is a program.
struct ForcingTables {
  const Table *input = nullptr, *doses = nullptr;  // in the InputFiles
  std::int64_t runs = 1;                           // that their `run` columns reach
  std::vector<std::string> dosed;                  // states, sorted
};

// Both throw UserError with the file, the line and the cause.
ForcingTables read_forcing(const Options& options, const abi::Manifest& model, InputFiles& files);
// In the order of SolveArguments::time_tables.
std::vector<HostTimeTable> make_time_tables(const Options& options, const ForcingTables& forcing,
                                            const abi::Manifest& program, InputFiles& files,
                                            std::int64_t runs);

}  // namespace odec
