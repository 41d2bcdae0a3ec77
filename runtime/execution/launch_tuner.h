#pragma once

#include "runtime/execution/chunk_plan.h"

namespace odec {

// What a solver's earlier solves on a GPU teach about the next one of the same size. None of it changes a
// result, and the first two solves go by the plan alone: the first pays for loading and pinning, which dwarf
// any gain, and the second is the one to beat.
class LaunchTuner {
 public:
  ChunkPlan improve(ChunkPlan plan, const Job& job, bool holds_back_warps) const;
  // `plan` is the improved one.
  void note(const ChunkPlan& plan, const Job& job, double kernel_ms);

 private:
  std::int64_t runs_ = 0;
  std::int64_t solves_ = 0;
  double kernel_ms_ = 0;  // of the latest solve, unless that was a trial and lost
  bool fills_device_ = false;
};

}  // namespace odec
