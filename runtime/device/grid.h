// How a kernel's runs are spread over a GPU.
#pragma once

#include <cstdint>

#include "runtime/device/device.h"

namespace odec {

inline constexpr int warp = 32;

// How many warps to keep on each multiprocessor, out of the `most` that it could hold, given its share of the
// L2 cache and the memory that each warp keeps outside its registers.
std::int64_t warps_within_cache(std::int64_t most, std::int64_t cache_bytes, std::int64_t bytes_per_warp);

struct Grid {
  std::int64_t blocks = 0;
  std::int64_t warps_per_block = 0;
  std::int64_t grab = 0;

  std::int64_t warps() const { return blocks * warps_per_block; }
};

Grid lay_out_grid(const LoadedKernel& kernel, std::int64_t runs, std::int64_t workspace_limit,
                  int multiprocessors);

}  // namespace odec
