#include "runtime/tables/columns.h"

#include <sys/mman.h>

#include <memory>

namespace odec {

void reserve_numbers(std::vector<double>& numbers, std::size_t count) {
  constexpr std::size_t large_page = 2 << 20;
  std::vector<double> roomy;
  roomy.reserve(count);
  void* first = roomy.data();
  std::size_t bytes = count * sizeof(double);
  if (std::align(large_page, large_page, first, bytes) != nullptr) madvise(first, bytes, MADV_HUGEPAGE);
  roomy.assign(numbers.begin(), numbers.end());
  numbers = std::move(roomy);
}

}  // namespace odec
