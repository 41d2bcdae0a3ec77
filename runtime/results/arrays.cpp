#include "runtime/results/arrays.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace odec {
namespace {

constexpr double alignment = 256;

// Long rows start on cache lines, and never a multiple of 4 KiB apart, where they would evict each other.
std::int64_t stride_for(std::int64_t runs) {
  constexpr std::int64_t long_row = 1024, elements_in_a_line = 32, doubles_in_4_kib = 512;
  if (runs < long_row) return runs;
  const std::int64_t aligned = (runs + elements_in_a_line - 1) / elements_in_a_line * elements_in_a_line;
  return aligned % doubles_in_4_kib == 0 ? aligned + elements_in_a_line : aligned;
}

double bytes_of(const Array& array) {
  const double bytes =
      static_cast<double>(array.rows()) * static_cast<double>(array.stride * size_of(array.type));
  return std::ceil(bytes / alignment) * alignment;
}

template <class Visit>
void visit_column(const RunArrays& arrays, std::int64_t run, Visit visit) {
  for (const RunArrayInfo& info : run_arrays) {
    const Array& array = arrays.*info.array;
    for (std::int64_t row = 0, rows = array.rows(); row < rows; ++row)
      visit(reinterpret_cast<char*>(array.address(row, run)), size_of(array.type));
  }
}

}  // namespace

RunArrays resized(RunArrays arrays, std::int64_t runs, std::int64_t series_rows) {
  for (const RunArrayInfo& info : run_arrays) {
    Array& array = arrays.*info.array;
    if (!array.present()) continue;
    array.shape.back() = runs;
    array.stride = stride_for(runs);
    array.data.reset();
  }
  if (arrays.series.present()) arrays.series.shape[0] = std::min(arrays.series.shape[0], series_rows);
  return arrays;
}

double bytes_of(const RunArrays& arrays) {
  double total = 0;
  for (const RunArrayInfo& info : run_arrays) total += bytes_of(arrays.*info.array);
  return total;
}

void place(RunArrays& arrays, const std::shared_ptr<std::byte>& block, std::optional<int> gpu) {
  std::byte* next = block.get();
  for (const RunArrayInfo& info : run_arrays) {
    Array& array = arrays.*info.array;
    if (!array.present()) continue;
    array.data = {block, next};
    array.gpu = gpu;
    next += static_cast<std::int64_t>(bytes_of(array));
  }
}

std::string read_column(const RunArrays& arrays, std::int64_t run) {
  std::string column;
  visit_column(arrays, run, [&](const char* element, std::size_t size) { column.append(element, size); });
  return column;
}

void write_column(const RunArrays& arrays, std::int64_t run, std::string_view column) {
  visit_column(arrays, run,
               [&](char* element, std::size_t size) { column.remove_prefix(column.copy(element, size)); });
}

Array make_array(Type type, std::vector<std::int64_t> shape) {
  Array array{.type = type, .shape = std::move(shape)};
  array.stride = array.columns();
  // Unlike `new`, this leaves large blocks untouched.
  array.data = {static_cast<std::byte*>(std::calloc(array.rows() * array.stride + 1, size_of(type))),
                std::free};
  if (!array.data) throw std::bad_alloc();
  return array;
}

}  // namespace odec
