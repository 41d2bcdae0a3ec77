// The host's side of --reduce: which cells there are, where their bins lie, and what their tallies mean.
#pragma once

#include <span>
#include <vector>

#include "runtime/execution/chunk_plan.h"
#include "runtime/job/job.h"

namespace odec {

// A cell is one output at one time or window: a row with a value for each run, which is reduced. First come
// the summaries, or the final values if the job records nothing else, and then the series; so the cells of
// any slice are adjacent.
class Cells {
 public:
  explicit Cells(const Job& job);

  std::int64_t before_row(std::int64_t row) const { return leading_ + row * series_; }
  std::int64_t count() const { return before_row(rows_); }
  std::int64_t first(const Chunk& chunk) const {
    return chunk.first_row == 0 ? 0 : before_row(chunk.first_row);
  }
  std::int64_t count(const Chunk& chunk) const {
    return before_row(chunk.first_row + chunk.rows) - first(chunk);
  }
  // The arrays whose rows are the chunk's cells, in order.
  std::vector<const Array*> arrays(const RunArrays& arrays, const Chunk& chunk) const;

  bool has_bins() const { return has_bins_; }
  // How many doubles of each cell the pilot fills: the edges of its bins, all its values, or none.
  std::int64_t pilot_size() const { return pilot_size_; }
  std::int64_t tally_size() const;
  double bytes_each() const;

 private:
  bool of_final_, has_bins_;
  std::int64_t leading_, series_, rows_, pilot_size_;
};

// Quantiles are read off bins whose edges are the values of some pilot runs, spread over the batch. That
// suits any distribution. Where the pilot is the whole batch, they are picked from its values, without bins.
inline constexpr std::int64_t pilot_runs = 1024;
// A cell's edges, from its pilot values at the front, where the others are infinity.
void complete_edges(std::span<double> edges);

std::vector<std::int64_t> empty_tallies(std::int64_t cells, std::int64_t tally_size);
void add_tallies(std::span<std::int64_t> totals, std::span<const std::int64_t> more, std::int64_t tally_size);

// Fills in the reduced table. It may reorder the pilot's values.
void set_statistics(Result& result, const Job& job, std::span<const std::int64_t> tallies,
                    std::span<double> pilot);

}  // namespace odec
