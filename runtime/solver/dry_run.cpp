#include "runtime/solver/dry_run.h"

#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/execution/footprint.h"
#include "runtime/execution/statistics.h"
#include "runtime/options/values.h"
#include "runtime/results/arrays.h"

namespace odec {
namespace {

std::string shape_text(const Array& array) {
  constexpr std::string_view types[] = {"uint8", "int32", "int64", "float32", "float64"};
  return fmt::format("{} {}, {}", array.shape, types[std::to_underlying(array.type)],
                     size_text(static_cast<double>(array.rows()) *
                               static_cast<double>(array.columns() * size_of(array.type))));
}

}  // namespace

std::string describe(const Job& job, const ChunkPlan& plan, std::span<Device* const> devices) {
  const abi::Manifest& manifest = job.manifest();
  std::string text;
  const auto line = [&](std::string_view topic, std::string_view fact) {
    text += fmt::format("{:<10} {}\n", topic, fact);
  };
  line("runs", fmt::to_string(job.batch.runs));
  for (const Axis& axis : job.batch.grid) line("axis", fmt::format("{}: {}", axis.name, axis.size));
  std::string methods = fmt::format("{} in {}", manifest.method, manifest.precision);
  for (const abi::Pass& pass : manifest.passes)
    if (pass.program == "forward")
      methods += ", and forward mode for the runs that reverse mode cannot do";
    else if (pass.takes && !pass.program.starts_with("forward"))
      methods +=
          fmt::format(", and {} for {} runs", pass.method, abi::mark_names[abi::mark_index(*pass.takes)]);
  line("method", methods);
  for (const Device* device : devices) line("device", device->name);
  const RunArrays shapes = result_shapes(job);
  for (const RunArrayInfo& info : run_arrays)
    if ((shapes.*info.array).rows() > 0) line(info.name, shape_text(shapes.*info.array));
  if (job.data.predictions.present()) line("predicted", shape_text(job.data.predictions));
  if (!job.options.reduce.empty())
    line("reduced", shape_text({Type::f64, {Cells(job).count(), std::ssize(job.options.reduce)}}));
  line("result", fmt::format("{} {}", size_text(bytes_of(shapes)),
                             job.options.output.empty() ? "in memory" : "in " + job.options.output.string()));
  line("chunks",
       fmt::format("{} of up to {} runs{}, {} each", divide_up(job.batch.runs, plan.chunk_runs) * plan.slices,
                   plan.chunk_runs, plan.slices > 1 ? fmt::format(" and {} times", plan.slice_rows) : "",
                   size_text(chunk_bytes(job, plan.chunk_runs, plan.slice_rows))));
  if (const auto problem = find_shortage(job, *devices[0])) line("too large", problem->with_flags);
  return text;
}

}  // namespace odec
