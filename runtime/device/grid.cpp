#include "runtime/device/grid.h"

#include <algorithm>
#include <numeric>

namespace odec {

// Spills that outgrow the cache go to the device's memory at every step. But where none of them fit anyway,
// only other warps can hide the wait, so half of them always stay, and one for each of the four schedulers.
std::int64_t warps_within_cache(std::int64_t most, std::int64_t cache_bytes, std::int64_t bytes_per_warp) {
  if (bytes_per_warp == 0) return most;
  return std::min(most, std::max({cache_bytes * 3 / 4 / bytes_per_warp, most / 2, std::int64_t{4}}));
}

Grid lay_out_grid(const LoadedKernel& kernel, std::int64_t runs, std::int64_t workspace_limit,
                  int multiprocessors) {
  const std::int64_t needed = divide_up(runs, kernel.lanes);
  std::int64_t warps = std::min(needed, kernel.resident_groups);
  if (kernel.workspace_bytes > 0)
    warps = std::clamp<std::int64_t>(workspace_limit / kernel.workspace_bytes, 1, warps);
  // Blocks shrink until every multiprocessor can get the same number of warps.
  Grid grid{.warps_per_block = std::gcd(kernel.block_size / warp, divide_up(warps, multiprocessors))};
  grid.blocks = divide_up(warps, grid.warps_per_block);
  // Warps end up to a grab apart, so each comes back some 32 times. Grabs are atomics on one address, which
  // the device serves one by one, so a long queue goes in larger ones.
  const std::int64_t turns = divide_up(needed, grid.warps());
  grid.grab = kernel.lanes * (kernel.persistent ? std::clamp<std::int64_t>(turns / 32, 1, 16) : turns);
  return grid;
}

}  // namespace odec
