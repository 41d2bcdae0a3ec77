#include "runtime/execution/footprint.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/abi/batch.h"
#include "runtime/execution/statistics.h"
#include "runtime/options/values.h"
#include "runtime/results/arrays.h"
#include "runtime/results/folder.h"

namespace odec {
namespace {

Message how_to_shrink(const Job& job) {
  if (!job.options.reduce.empty()) return message("use a longer --save-every, or --save fewer names");
  const Message keep_less = job.rows() > 0
                                ? message(
                                      "use a longer --save-every, a --summary in place of the series, or "
                                      "--reduce for statistics across the runs")
                                : message("use --reduce for statistics across the runs, or --keep-best");
  return job.options.output.empty() ? message("write it to a large enough disk with -o DIR, or {}", keep_less)
                                    : keep_less;
}

double bytes_of(const Array& array) {
  return static_cast<double>(array.rows()) * static_cast<double>(array.columns() * size_of(array.type));
}

}  // namespace

double tally_bytes(const Job& job, std::int64_t rows) {
  return job.options.reduce.empty()
             ? 0
             : static_cast<double>(Cells(job).before_row(rows)) * Cells(job).bytes_each();
}

double chunk_bytes(const Job& job, std::int64_t runs, std::int64_t rows) {
  double bytes = bytes_of(resized(job.solved, runs, rows)) + tally_bytes(job, rows) +
                 bytes_of(job.room_for_predictions(runs));
  bytes += static_cast<double>(runs) * static_cast<double>(job.manifest().handover * sizeof(double));
  const std::int64_t scratch = job.solved.summaries.shape[0] * job.manifest().hidden_summaries +
                               (job.batch.chains ? job.manifest().states.size() : 0);
  bytes += 8.0 * static_cast<double>(scratch) * static_cast<double>(runs);
  if (const auto kept = job.options.keep_best)
    bytes += bytes_of(resized(job.solved, std::min(*kept, runs))) +
             static_cast<double>(runs * sizeof(abi::RankedRun));
  return bytes;
}

RunArrays result_shapes(const Job& job) {
  return job.options.keep_best ? resized(job.solved, std::min(*job.options.keep_best, job.batch.runs))
                               : job.kept;
}

std::optional<Message> find_shortage(const Job& job, const Device& device) {
  const Options& options = job.options;
  const double bytes = bytes_of(result_shapes(job)) + bytes_of(job.data.predictions);
  const bool streams = !options.output.empty() && !options.keep_best;
  // The host holds the totals of the tallies, a worker's share of them and a checkpoint's copy.
  const double on_host = (streams || job.batch.gpu ? 0 : bytes) + 3 * tally_bytes(job, job.rows()) +
                         8.0 * static_cast<double>(job.rows());
  const auto shortage = [&](double needed, std::string_view place, double free) -> std::optional<Message> {
    if (needed <= free) return std::nullopt;
    return message("the result needs {}, and {} has {} free; {}", size_text(needed), place, size_text(free),
                   how_to_shrink(job));
  };
  if (!options.output.empty())
    if (auto problem = shortage(bytes, "the disk", free_space(options.output))) return problem;
  if (job.batch.gpu && bytes > unchecked_bytes)
    if (auto problem = shortage(bytes, device.name, static_cast<double>(device.memory().available)))
      return problem;
  return on_host > unchecked_bytes
             ? shortage(on_host, "the host's memory", static_cast<double>(host_memory().available))
             : std::nullopt;
}

}  // namespace odec
