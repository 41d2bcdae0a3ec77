#include "runtime/device/grid.h"

#include <algorithm>
#include <numeric>

namespace odec {

// Spills that outgrow the cache go to the device's memory at every step. But where none of them fit anyway,
// only other warps can hide the wait, so half of them always stay, and one for each of the four schedulers.
std::int64_t warps_within_cache(std::int64_t most, std::int64_t cache_bytes, std::int64_t bytes_per_warp) {
  if (bytes_per_warp == 0) return most;
  constexpr std::int64_t schedulers = 4;
  const std::int64_t beside_results = cache_bytes * 3 / 4;
  return std::min(most, std::max({beside_results / bytes_per_warp, most / 2, schedulers}));
}

Grid lay_out_grid(const LoadedKernel& kernel, std::int64_t runs, std::int64_t workspace_limit,
                  int multiprocessors) {
  const std::int64_t needed = divide_up(runs, kernel.lanes);
  std::int64_t warps = std::min(needed, kernel.resident_groups);
  if (kernel.workspace_bytes > 0)
    warps = std::clamp<std::int64_t>(workspace_limit / kernel.workspace_bytes, 1, warps);
  // Blocks shrink until every multiprocessor can get the same number of warps.
  Grid grid{.warps_per_block = std::gcd(kernel.block_size / warp, divide_up(warps, multiprocessors))};
  // It holds only so many blocks, and the rest would wait until the queue is empty.
  grid.warps_per_block =
      std::clamp<std::int64_t>((divide_up(warps, multiprocessors) - 1) / kernel.most_blocks + 1,
                               grid.warps_per_block, kernel.block_size / warp);
  grid.blocks = divide_up(warps, grid.warps_per_block);
  // Warps end up to a grab apart, so each comes back many times. Grabs are atomics on one address, which
  // the device serves one by one, so a long queue goes in larger ones.
  constexpr std::int64_t grabs_per_warp = 32, most_turns_in_a_grab = 16;
  const std::int64_t turns = divide_up(needed, grid.warps());
  grid.grab =
      kernel.lanes *
      (kernel.persistent ? std::clamp<std::int64_t>(turns / grabs_per_warp, 1, most_turns_in_a_grab) : turns);
  return grid;
}

}  // namespace odec
