#include "runtime/job/data.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cmath>

#include "runtime/job/ids.h"
#include "runtime/options/check.h"
#include "runtime/options/message.h"

namespace odec {
namespace {

// Up to so many rows of predictions are kept without being asked for.
constexpr double unasked_predictions = 1e6;

// When the recording begins, unless that depends on parameters.
double recording_begin(const Job& job) {
  const double warmup = job.options.warmup ? constant(job.options.warmup).value_or(0)
                                           : job.manifest().default_warmup.value_or(0);
  return constant(job.options.start)
             .value_or(job.batch.start.value_or(job.manifest().default_start.value_or(0))) +
         warmup;
}

void end_at_last_rows(Job& job, HostTimeTable last_times) {
  const abi::Manifest& manifest = job.manifest();
  if (job.options.duration || !manifest.duration.empty()) return;
  if (!manifest.start.empty() || (!manifest.warmup.empty() && !abi::is_until_steady(manifest.warmup)))
    throw option_error("with a --start or --warmup that depends on parameters, add --duration T");
  const double begin = recording_begin(job);
  for (double& time : last_times.rows) time = std::max(time - begin, 0.0);
  job.data.duration = std::ranges::max(last_times.rows);
  job.time_tables[abi::duration_table] = std::move(last_times);
}

void lay_out_predictions(Job& job) {
  const std::vector<std::int32_t>& rows = job.data.observed.ranges;
  const auto rows_of = [&](std::int64_t run) {
    const std::size_t pair = rows.size() > 2 ? 2 * run : 0;
    return rows[pair + 1] - rows[pair];
  };
  const auto refuse = [] {
    return option_error(
        "the predictions would have more than the limit of 2^31 rows; keep only the summary `loglik`");
  };
  if (job.batch.runs > INT_MAX / 2) throw refuse();
  std::int64_t total = 0;
  for (std::int64_t run = 0; run < job.batch.runs && total <= INT_MAX; ++run) total += rows_of(run);
  if (total > INT_MAX) throw refuse();
  std::vector<std::int32_t>& columns = job.time_tables[abi::prediction_table].ranges;
  columns.resize(2 * job.batch.runs);
  for (std::int32_t run = 0, next = 0; run < job.batch.runs; ++run) {
    columns[2 * static_cast<std::size_t>(run)] = next;
    columns[2 * static_cast<std::size_t>(run) + 1] = next += rows_of(run);
    job.data.most_rows = std::max<std::int64_t>(job.data.most_rows, rows_of(run));
  }
  job.data.predictions = {job.manifest().precision == "f32" ? Type::f32 : Type::f64,
                          {job.manifest().series.size(), total},
                          total};
}

struct Span {
  double first, last;

  bool contains(double time) const {
    const double slack = abi::time_slack * std::max(std::abs(first), std::abs(last));
    return time >= first - slack && time <= last + slack;
  }
};

// The first column of a table.
std::vector<double> times_of(const HostTimeTable& table, std::size_t width) {
  std::vector<double> times(table.rows.size() / width);
  for (std::size_t row = 0; row < times.size(); ++row) times[row] = table.rows[row * width];
  return times;
}

void check_observed_times(Job& job, const Table& file, Span recording) {
  const std::vector<double> times =
      times_of(job.time_tables[abi::observation_table], ObservationWriter(job.manifest()).widths()[0]);
  const auto is_outside = [&](double time) { return !recording.contains(time); };
  const auto outside = std::ranges::count_if(times, is_outside);
  if (outside == 0) return;
  const std::string cause = fmt::format(
      "{}: {} of the {} observations, the first at t = {:.9g}, lie outside the recording from {} to {}",
      file.path, outside, times.size(), *std::ranges::find_if(times, is_outside), recording.first,
      recording.last);
  if (outside == std::ssize(times)) throw option_error("{}; these times are absolute", cause);
  job.data.warnings.push_back(cause + ", and are left out");
}

// What comes before a start that nobody chose is lost by accident.
void check_default_start(const Job& job, const RunTable& file) {
  if (job.options.start || job.batch.start || !job.manifest().start.empty()) return;
  const std::vector<double>& times = file["t"].numbers;
  if (const auto earliest = std::ranges::min_element(times); *earliest < job.arguments.start)
    throw option_error("{}: the time {} is before the start at {}; add --start",
                       file.table().where(earliest - times.begin()), *earliest, job.arguments.start);
}

// An infusion that begins before the run may reach into it. So may a dose with a lag.
void check_dose_times(Job& job, const Table& file, Span run) {
  const std::size_t width = DoseWriter(job.manifest()).width();
  const std::vector<double>& rows = job.time_tables[abi::dose_table].rows;
  bool may_reach = false, has_infused = false;
  for (std::size_t cell = 0; cell < rows.size(); cell += width) {
    if (run.contains(rows[cell])) return;
    const bool is_earlier = rows[cell] < run.first;
    has_infused = has_infused || (is_earlier && rows[cell + width - 1] != 0);
    may_reach = may_reach || (is_earlier ? job.manifest().has_regimen : has_infused);
  }
  if (rows.empty() || may_reach || abi::period_of(job.manifest().warmup)) return;
  job.data.warnings.push_back(
      fmt::format("{}: all doses lie outside the run from {} to {}; their times are absolute", file.path,
                  run.first, run.last));
}

// Where the ids make the batch, a slip in one makes a subject of its own, which the other files lack.
void check_has_all_ids(Job& job, const RunTable& file) {
  if (file.ids().empty()) return;
  const std::vector<std::int64_t> places = file.places_of(job.batch.ids);
  const auto lacking = std::ranges::find(places, unmatched_id);
  if (lacking == places.end()) return;
  job.data.warnings.push_back(fmt::format(
      "{} has no rows for {} of the {} ids, the first `{}`; if that is meant, list the ids in a table",
      file.table().path, std::ranges::count(places, unmatched_id), places.size(),
      job.batch.ids[lacking - places.begin()]));
}

}  // namespace

bool wants_predictions(const Options& options, const Batch& batch) {
  const RunTable* file = batch.forcing.observed();
  if (file == nullptr) return false;
  if (options.print == "observations" || options.predict) return options.predict.value_or(true);
  const auto subjects = static_cast<double>(std::max<std::size_t>(file->ids().size(), 1));
  const double rows = static_cast<double>(file->table().rows) / subjects * static_cast<double>(batch.runs);
  return options.print.empty() && options.reduce.empty() && !options.keep_best && options.gradient.empty() &&
         rows <= unasked_predictions;
}

void load_time_tables(Job& job, InputFiles& files) {
  const ForcingFiles& forcing = job.batch.forcing;
  const Subjects subjects = job.batch.subjects();
  job.time_tables = make_time_tables(job.options, forcing, job.manifest(), files, subjects);
  if (forcing.observed() == nullptr) return;
  ObservationTables observations;
  if (forcing.records) {
    RecordTables tables = record_tables(*forcing.records, job.manifest(), subjects, recording_begin(job));
    job.time_tables[abi::dose_table] = std::move(tables.doses);
    observations = std::move(tables.observations);
  } else {
    observations = observation_tables(*forcing.observations, job.manifest(), subjects);
  }
  job.time_tables[abi::observation_table] = std::move(observations.sorted);
  job.data.observed = std::move(observations.as_written);
  end_at_last_rows(job, std::move(observations.last_times));
  if (wants_predictions(job.options, job.batch)) lay_out_predictions(job);
}

void check_coverage(Job& job) {
  const ForcingFiles& forcing = job.batch.forcing;
  const abi::Manifest& manifest = job.manifest();
  if (forcing.records && forcing.records->needs() == "steady_states" &&
      (job.options.fixed || !manifest.adaptive))
    throw option_error("{}: steady-state doses (SS) need adaptive steps",
                       forcing.records->rows().table().path);
  if (forcing.observed() != nullptr) check_default_start(job, *forcing.observed());
  if (job.batch.table_rows == 0 && job.batch.continuations == 0 && job.batch.step == 1)
    for (const RunTable* file : forcing.given()) check_has_all_ids(job, *file);
  if (manifest.per_run_schedule() || manifest.is_backward || job.time_tables.empty()) return;
  const double begin = recording_begin(job);
  const Span recording{begin, begin + job.arguments.duration};
  if (forcing.observed() != nullptr) check_observed_times(job, forcing.observed()->table(), recording);
  if (const RunTable* doses = forcing.records ? &forcing.records->rows()
                              : forcing.doses ? &*forcing.doses
                                              : nullptr)
    check_dose_times(job, doses->table(), {job.arguments.start, recording.last});
  for (std::size_t i = 0; i < manifest.data_files.size(); ++i)
    if (std::ranges::none_of(times_of(job.time_tables[abi::first_data_table + i], 2),
                             [&](double time) { return recording.contains(time); }))
      job.data.warnings.push_back(fmt::format("{}: all data lie outside the recording from {} to {}",
                                              manifest.data_files[i], recording.first, recording.last));
}

}  // namespace odec
