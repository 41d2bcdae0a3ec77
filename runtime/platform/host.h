// What this process may use of the machine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace odec {

struct MemoryState {
  std::int64_t available = 0;
  std::int64_t total = 0;
};

// How many threads this process may run at once.
int available_threads();
// Takes the limits of the process's control group and address space into account.
MemoryState host_memory();

// Whole pages, large ones where the system has them. Null if there is no memory left.
void* allocate_pages(std::int64_t bytes);
void release_pages(void* memory, std::int64_t bytes);
// Asks for large pages behind as much of this untouched memory as they can cover.
void prefer_large_pages(void* memory, std::size_t bytes);

// More digits than a double, and the range to hold the sum of 2^48 squares of any doubles in units of the
// smallest one's square.
using ExtendedFloat = long double;
static_assert(std::numeric_limits<ExtendedFloat>::digits >= 64 &&
              std::numeric_limits<ExtendedFloat>::max_exponent >= 8192);

}  // namespace odec
