// How a job is cut into chunks that fit the memory.
#pragma once

#include <optional>
#include <span>

#include "runtime/execution/device_context.h"

namespace odec {

// Some runs, over one slice of the series' rows. Runs are integrated in full for every slice, so slicing
// costs time, and is the last resort.
struct Chunk {
  std::int64_t first_run = 0;
  std::int64_t runs = 0;
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  std::int64_t step = 1;  // from one of its runs to the next
};

struct ChunkPlan {
  std::int64_t chunk_runs = 0;  // at most
  std::int64_t slice_rows = 0;
  std::int64_t slices = 1;
  int workers = 1;  // on each device; with more, one's transfers overlap another's kernel
  std::int64_t workspace_limit = INT64_MAX;  // for each worker
  bool fills_device = false;                 // with all the warps that it can hold, however much they spill

  Chunk chunk(const Job& job, std::int64_t slice, std::int64_t first_run, std::int64_t runs) const {
    return {first_run, runs, slice * slice_rows, std::min(slice_rows, job.rows() - slice * slice_rows)};
  }
};

// `slice_rows` is given where other processes have already chosen it. Throws UserError if nothing fits.
ChunkPlan plan_chunks(const Job& job, DeviceContexts contexts, std::optional<std::int64_t> slice_rows = {});

}  // namespace odec
