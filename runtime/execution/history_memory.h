#pragma once

#include "runtime/device/device.h"

namespace odec {

// The memory in which the runs of a model with delays keep their past. Each group of a launch has a ring of
// records, which starts short and grows once some run has outgrown it.
class HistoryMemory {
 public:
  // Sets the arguments for a launch, with fewer groups if theirs would take more than `limit` bytes.
  // Throws UserError if there is no room for even one.
  void provide(Device& device, LoadedKernel& kernel, abi::SolveArguments& arguments, std::int64_t limit);
  void grow();
  void release() { memory_ = {}, bytes_ = 0; }

 private:
  std::int64_t capacity_ = 256;  // a power of 2
  Allocation memory_;
  std::int64_t bytes_ = 0;
};

}  // namespace odec
