#include "runtime/job/result_metadata.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "runtime/options/check.h"
#include "runtime/program/hash.h"
#include "runtime/results/arrays.h"

namespace odec {
namespace {

// Single elements of a parameter's array form a group. Those of a state's do not, since the array's label,
// `x(0)`, is that of one value for all its elements.
abi::Columns varied_columns(const Job& job) {
  abi::ColumnsBuilder columns;
  for (const Varied& varied : job.batch.varied) {
    if (varied.targets.empty()) {
      columns.add(varied.factor.empty() ? varied.slot_name() + "(0)" : varied.factor);
      continue;
    }
    const int first = varied.targets.front();
    const bool is_element = varied.targets.size() == 1 && !job.names.is_state(first);
    columns.add(job.names.label(varied.targets), {is_element ? job.names.array_of(first) : ""});
  }
  return std::move(columns).finish();
}

void describe_observations(Result& result, const Job& job) {
  const auto& [rows, ranges] = job.data.observed;
  result.names.predictions = job.manifest().series.labels;
  result.groups.predictions = job.manifest().series.groups;
  result.names.observed = job.manifest().observed;
  result.predictions = job.data.predictions;
  const std::int64_t width = 1 + std::ssize(result.names.observed);
  result.observed = make_array(Type::f64, {width, std::ssize(rows) / width});
  for (std::int64_t cell = 0; cell < std::ssize(rows); ++cell)
    elements<double>(result.observed, cell % width)[cell / width] = rows[cell];
  result.observed_rows = make_array(Type::i32, {result.runs, 2});
  for (std::int64_t run = 0; run < result.runs; ++run)
    std::copy_n(&ranges[ranges.size() > 2 ? 2 * run : 0], 2,
                elements<std::int32_t>(result.observed_rows, run));
}

}  // namespace

double window_end(const Job& job, std::int64_t window) {
  const auto count = static_cast<double>(window + 1);
  if (job.recording.windows.varies()) return count;
  return job.directed(job.recording.origin() +
                      std::min(count * job.arguments.summary_every, job.recording.duration));
}

Result result_metadata(const Job& job) {
  const abi::Manifest& manifest = job.manifest();
  Result result;
  result.runs = job.batch.runs;
  result.grid = job.batch.grid;
  result.ids = job.batch.ids;
  result.continuations = job.batch.continuations;
  result.model_warnings = manifest.warnings;
  result.method = manifest.method;
  result.set = job.batch.constants;
  for (const Assignment& set : job.batch.matrices)
    result.set.push_back({set.name, set.array ? NAN : set.value});
  for (const auto& [index, value] : job.batch.fixed) result.set.push_back({job.names.name_of(index), value});
  const auto set_columns = [](const abi::Columns& columns, auto& labels, auto& groups) {
    labels = columns.labels;
    groups = columns.groups;
  };
  set_columns(varied_columns(job), result.names.varied, result.groups.varied);
  set_columns(manifest.final, result.names.final, result.groups.final);
  if (job.rows() > 0) set_columns(manifest.series, result.names.series, result.groups.series);
  set_columns(manifest.summaries, result.names.summaries, result.groups.summaries);
  result.names.events = manifest.events;
  result.warnings = job.data.warnings;
  if (job.data.predictions.present()) describe_observations(result, job);

  const Recording& recording = job.recording;
  result.times_are_relative = job.options.save_every && (recording.earliest_start != recording.latest_start ||
                                                         recording.saving.varies());
  result.times = make_array(Type::f64, {job.rows()});
  for (std::int64_t row = 0; row < job.rows(); ++row) {
    const auto count = static_cast<double>(row);
    elements<double>(result.times)[row] =
        result.times_are_relative && manifest.per_run_intervals()
            ? count
            : job.directed(job.options.save_at
                               ? job.save_times[row]
                               : recording.origin() +
                                     std::min(count * job.arguments.save_every, recording.duration));
  }
  if (job.options.summary_every) {
    result.window_ends = make_array(Type::f64, {job.arguments.windows});
    for (std::int64_t window = 0; window < job.arguments.windows; ++window)
      elements<double>(result.window_ends)[window] = window_end(job, window);
  }
  return result;
}

Fingerprint fingerprint(const Job& job) {
  const auto short_hash = [](std::string_view text) { return hash(text).substr(0, 16); };
  Fingerprint hashes;
  for (const Flag& flag : flags()) {
    // A file may move, as long as its values stay.
    if (!flag.changes_result || flag.value == "FILE" || flag.value == "DIR") continue;
    const auto as_text = []<class T>(const T& value) -> std::string {
      if constexpr (std::is_same_v<T, std::monostate>)
        return "";
      else
        return fmt::format("{}", value);
    };
    hashes[fmt::format("--{}", flag.name)] = short_hash(std::visit(as_text, flag.show(job.options)));
  }
  std::string sources, values = fmt::format("{} {} {} {}", job.batch.fixed, job.batch.runs,
                                            job.arguments.start, job.batch.continuations);
  for (const abi::SourceFile& source : job.manifest().sources) sources += hash(source.text);
  for (const Varied& varied : job.batch.varied)
    if (const auto* column = std::get_if<Column>(&varied.source))
      values += fmt::format("{}", varied.targets) +
                hash(std::as_bytes(std::span(static_cast<const double*>(column->data), column->size)));
  for (const HostTimeTable& time_table : job.time_tables)
    values +=
        hash(std::as_bytes(std::span(time_table.rows))) + hash(std::as_bytes(std::span(time_table.ranges)));
  for (const std::string& id : job.batch.ids) values += id + '\n';
  hashes["the arrays to keep"] =
      short_hash(fmt::format("{} {}", job.kept.final.present(), logs_events(job.options)));
  hashes[fingerprint_of_device] = short_hash(job.program.for_gpu ? "gpu" : "cpu");
  hashes["the model"] = short_hash(sources);
  hashes["the values in a file"] = short_hash(values);
  hashes[fingerprint_of_code] = short_hash(job.program.code);
  return hashes;
}

}  // namespace odec
