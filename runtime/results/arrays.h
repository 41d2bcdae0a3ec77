// The arrays of a result, as tables. An array that is listed here is laid out, solved in chunks, copied, kept
// for the best runs, written and read back.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "odec/result.h"
#include "runtime/abi/kernel.h"

namespace odec {

struct RunArrayInfo {
  std::string_view name;
  Array RunArrays::* array;
  abi::Address abi::SolveArguments::* argument;  // null if the solve kernel does not write it
};

inline constexpr RunArrayInfo run_arrays[] = {
    {"status", &RunArrays::status, &abi::SolveArguments::status},
    {"steps", &RunArrays::steps, &abi::SolveArguments::steps},
    {"reached", &RunArrays::reached, &abi::SolveArguments::reached},
    {"recording", &RunArrays::recording, &abi::SolveArguments::recording},
    {"varied", &RunArrays::varied, nullptr},
    {"final", &RunArrays::final, &abi::SolveArguments::final},
    {"series", &RunArrays::series, &abi::SolveArguments::series},
    {"summaries", &RunArrays::summaries, &abi::SolveArguments::summaries},
    {"event_counts", &RunArrays::event_counts, &abi::SolveArguments::event_counts},
    {"event_log", &RunArrays::event_log, &abi::SolveArguments::event_log},
};

struct BatchArrayInfo {
  std::string_view name;
  Array Result::* array;
};

// Those that describe the batch as a whole.
inline constexpr BatchArrayInfo batch_arrays[] = {
    {"times", &Result::times},
    {"window_ends", &Result::window_ends},
    {"run_numbers", &Result::run_numbers},
    {"predictions", &Result::predictions},
    {"observed", &Result::observed},
    {"observed_rows", &Result::observed_rows},
    {"reduced", &Result::reduced},
    {"reduced_times", &Result::reduced_times},
};

struct GroupedNames {
  const char* name;
  std::vector<std::string> Names::* labels;
  std::vector<ColumnGroup> ColumnGroups::* groups;
};

inline constexpr GroupedNames grouped_names[] = {
    {"varied", &Names::varied, &ColumnGroups::varied},
    {"final", &Names::final, &ColumnGroups::final},
    {"series", &Names::series, &ColumnGroups::series},
    {"summaries", &Names::summaries, &ColumnGroups::summaries},
    {"predictions", &Names::predictions, &ColumnGroups::predictions},
};

// The same arrays for another number of runs, without memory. `series_rows` only ever shortens the series.
RunArrays resized(RunArrays arrays, std::int64_t runs, std::int64_t series_rows = INT64_MAX);

// The size of one block that holds them all; a double, since a request may exceed 64 bits.
double bytes_of(const RunArrays& arrays);
void place(RunArrays& arrays, const std::shared_ptr<std::byte>& block, std::optional<int> gpu = {});

// One run's element of every row of every array, in host memory.
std::string read_column(const RunArrays& arrays, std::int64_t run);
void write_column(const RunArrays& arrays, std::int64_t run, std::string_view column);

// Zeroed, in host memory.
Array make_array(Type type, std::vector<std::int64_t> shape);

template <class T>
T* elements(const Array& array, std::int64_t row = 0) {
  return reinterpret_cast<T*>(array.address(row, 0));
}

}  // namespace odec
