#include "runtime/execution/room.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/abi/batch.h"
#include "runtime/execution/statistics.h"
#include "runtime/options/values.h"
#include "runtime/results/arrays.h"
#include "runtime/results/folder.h"

namespace odec {

double tally_bytes(const Job& job, std::int64_t rows) {
  return job.options.reduce.empty()
             ? 0
             : static_cast<double>(Cells(job).before_row(rows)) * Cells(job).bytes_each();
}

double chunk_bytes(const Job& job, std::int64_t runs, std::int64_t rows) {
  double bytes = bytes_of(resized(job.solved, runs, rows)) + tally_bytes(job, rows);
  if (const auto kept = job.options.keep_best)
    bytes += bytes_of(resized(job.solved, std::min(*kept, runs))) +
             static_cast<double>(runs * sizeof(abi::Candidate));
  return bytes;
}

RunArrays result_shapes(const Job& job) {
  return job.options.keep_best ? resized(job.solved, std::min(*job.options.keep_best, job.batch.runs))
                               : job.kept;
}

std::optional<std::string> lack_of_room(const Job& job, const Device& device) {
  const Options& options = job.options;
  const double bytes = bytes_of(result_shapes(job));
  const bool streams = !options.output.empty() && !options.keep_best;
  const double on_host = (streams || job.batch.gpu ? 0 : bytes) + 3 * tally_bytes(job, job.rows()) +
                         8.0 * static_cast<double>(job.rows());
  const auto shortage = [&](double needed, std::string_view place,
                            double room) -> std::optional<std::string> {
    if (needed <= room) return std::nullopt;
    const std::string_view remedy =
        !options.reduce.empty() ? "use a longer --save-every, or --save fewer names"
        : job.rows() > 0 ? "use a longer --save-every, a --summary in place of the series, or --reduce for "
                           "statistics across the runs"
                         : "use --reduce for statistics across the runs, or --keep-best";
    return fmt::format(
        "the result needs {}, and {} has {} free; {}{}", size_text(needed), place, size_text(room),
        options.output.empty() && options.reduce.empty() ? "write it to a large enough disk with -o DIR, or "
                                                         : "",
        remedy);
  };
  if (!options.output.empty())
    if (auto problem = shortage(bytes, "the disk", free_space(options.output))) return problem;
  if (job.batch.gpu && bytes > trifle)
    if (auto problem = shortage(bytes, device.name, static_cast<double>(device.memory().available)))
      return problem;
  return on_host > trifle
             ? shortage(on_host, "the host's memory", static_cast<double>(host_memory().available))
             : std::nullopt;
}

}  // namespace odec
