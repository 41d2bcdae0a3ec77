#include "runtime/tables/columns.h"

#include "runtime/platform/host.h"

namespace odec {

void reserve_numbers(std::vector<double>& numbers, std::size_t count) {
  std::vector<double> larger;
  larger.reserve(count);
  prefer_large_pages(larger.data(), count * sizeof(double));
  larger.assign_range(numbers);
  numbers = std::move(larger);
}

}  // namespace odec
