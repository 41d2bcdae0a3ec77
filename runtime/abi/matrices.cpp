#include "runtime/abi/matrices.h"

#include <algorithm>
#include <cstring>

namespace odec::abi {
namespace {

template <class Real>
void store_transposed(char* start, std::span<const double> entries, std::int64_t columns) {
  constexpr std::int64_t rows_in_cache = 64;
  const std::int64_t rows = std::ssize(entries) / columns;
  for (std::int64_t first = 0; first < rows; first += rows_in_cache)
    for (std::int64_t column = 0; column < columns; ++column)
      for (std::int64_t row = first; row < std::min(first + rows_in_cache, rows); ++row) {
        const auto entry = static_cast<Real>(entries[row * columns + column]);
        std::memcpy(start + (column * rows + row) * sizeof(Real), &entry, sizeof(Real));
      }
}

}  // namespace

void store_matrix(std::string& buffer, std::string_view precision, std::int64_t offset,
                  std::span<const double> entries, std::int64_t columns) {
  char* const start = buffer.data() + offset * matrix_entry_bytes(precision);
  (precision == "f32" ? store_transposed<float> : store_transposed<double>)(start, entries, columns);
}

}  // namespace odec::abi
