#include "runtime/job/timelines.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "compiler/support/errors.h"
#include "compiler/support/spelling.h"
#include "runtime/abi/kernel.h"
#include "runtime/job/interpolation.h"
#include "runtime/tables/text.h"

namespace odec {
namespace {

using Rows = std::span<const std::int64_t>;

// The name that a heading stands for: itself, or the only one that differs from it in case.
std::string meaning(std::string_view heading, const std::vector<std::string>& names) {
  if (std::ranges::find(names, heading) != names.end()) return std::string(heading);
  const std::string lower = lower_case(heading);
  const auto same = [&](const std::string& name) { return lower_case(name) == lower; };
  if (std::ranges::count_if(names, same) == 1) return *std::ranges::find_if(names, same);
  return lower == "time" ? "t" : "";
}

// A table whose headings come from a fixed list.
class NamedTable {
 public:
  NamedTable(InputFiles& files, std::string_view role, const std::filesystem::path& path,
             const std::vector<std::string>& names)
      : table(files.table(
            role, path,
            [&](std::string_view heading) {
              const std::string name = meaning(heading, names);
              if (role == "doses" && (name == "state" || name == "duration"))
                return name == "state" ? CellKind::text : CellKind::number_or_empty;
              return name.empty() ? CellKind::unknown : CellKind::number;
            },
            [&](const Table& header) {
              for (const TableColumn& column : header.columns)
                if (column.kind == CellKind::unknown)
                  throw UserError(fmt::format("{}: the column `{}` is none of {}{}", header.where(),
                                              column.name, fmt::join(names, ", "),
                                              did_you_mean(column.name, names)));
            })) {
    for (const TableColumn& column : table.columns)
      if (!columns_.emplace(meaning(column.name, names), &column).second)
        throw UserError(
            fmt::format("{}: two columns stand for `{}`", table.where(), meaning(column.name, names)));
  }

  const Table& table;

  const TableColumn* find(const std::string& name) const {
    return columns_.contains(name) ? columns_.at(name) : nullptr;
  }
  const TableColumn& operator[](const std::string& name) const {
    if (find(name) == nullptr)
      throw UserError(fmt::format("{}: the column `{}` is missing", table.where(), name));
    return *find(name);
  }

 private:
  std::map<std::string, const TableColumn*> columns_;
};

double finite(const Table& table, const TableColumn& column, std::int64_t row) {
  if (!std::isfinite(column.numbers[row]))
    throw UserError(fmt::format("{}: `{}` is {}, but must be finite", table.where(row), column.name,
                                column.numbers[row]));
  return column.numbers[row];
}

NamedTable input_table(const Options& options, const abi::Manifest& model, InputFiles& files) {
  if (model.inputs.empty())
    throw UserError("--input: the model has no inputs; declare one, such as `input I = 0`");
  std::vector<std::string> names{"t", "run"};
  names.insert(names.end(), model.inputs.begin(), model.inputs.end());
  return {files, "input", options.input, names};
}

NamedTable dose_table(const Options& options, InputFiles& files) {
  return {files, "doses", options.doses, {"t", "state", "amount", "run", "duration"}};
}

std::int64_t run_of(const Table& table, const TableColumn& column, std::int64_t row) {
  const double run = column.numbers[row];
  if (run < 0 || run >= INT_MAX || run != std::floor(run))
    throw UserError(
        fmt::format("{}: the run is {}, but runs are whole numbers from 0", table.where(row), run));
  return static_cast<std::int64_t>(run);
}

// `append` adds the timeline's rows for one run's rows of the table.
template <class Append>
Timeline by_run(const NamedTable& named, std::int64_t runs, std::size_t width, Append append) {
  const TableColumn* per_run = named.find("run");
  const auto run_in = [&](std::int64_t row) { return per_run ? run_of(named.table, *per_run, row) : 0; };
  for (std::int64_t row = 0; row < named.table.rows; ++row) {
    const std::int64_t run = run_in(row);
    if (run >= runs)
      throw UserError(fmt::format("{}: there is no run {}; the batch has the runs 0 to {}",
                                  named.table.where(row), run, runs - 1));
  }
  std::vector<std::int64_t> order(named.table.rows);
  std::iota(order.begin(), order.end(), 0);
  if (!std::ranges::is_sorted(order, {}, run_in)) std::ranges::stable_sort(order, {}, run_in);
  Timeline timeline;
  if (per_run && runs > INT_MAX / 2)
    throw UserError(fmt::format("{}: a `run` column can serve at most 2^30 runs", named.table.path));
  timeline.ranges.assign(2 * (per_run ? runs : 1), 0);
  for (auto first = order.begin(), last = first; first != order.end(); first = last) {
    const std::int64_t run = run_in(*first);
    last = std::find_if(first, order.end(), [&](std::int64_t row) { return run_in(row) != run; });
    timeline.ranges[2 * run] = static_cast<std::int32_t>(timeline.rows.size() / width);
    append(Rows(first, last), timeline.rows);
    if (timeline.rows.size() > INT_MAX)
      throw UserError(fmt::format("{} has too many rows", named.table.path));
    timeline.ranges[2 * run + 1] = static_cast<std::int32_t>(timeline.rows.size() / width);
  }
  return timeline;
}

Timeline input_timeline(const Options& options, const abi::Manifest& program, const NamedTable& named,
                        std::int64_t runs) {
  const Table& table = named.table;
  if (std::ranges::none_of(program.inputs,
                           [&](const std::string& name) { return named.find(name) != nullptr; }))
    throw UserError(fmt::format("{}: no column names an input; the model has {}", table.where(),
                                fmt::join(program.inputs, ", ")));
  const std::size_t width = 1 + 4 * program.inputs.size();
  return by_run(named, runs, width, [&](Rows rows, std::vector<double>& out) {
    const auto values_of = [&](const TableColumn& column) {
      std::vector<double> values;
      for (const std::int64_t row : rows) values.push_back(finite(table, column, row));
      return values;
    };
    const std::vector<double> times = values_of(named["t"]);
    if (const auto late = std::ranges::is_sorted_until(times); late != times.end())
      throw UserError(fmt::format("{}: the time {} comes after {}; times must not decrease",
                                  table.where(rows[late - times.begin()]), *late, late[-1]));
    if (options.periodic && times.front() == times.back())
      throw UserError(fmt::format("{}: --periodic needs at least two different times", table.where(rows[0])));
    const std::size_t begin = out.size();
    out.resize(begin + rows.size() * width);
    for (std::size_t i = 0; i < rows.size(); ++i) out[begin + i * width] = times[i];
    for (std::size_t input = 0; input < program.inputs.size(); ++input) {
      const TableColumn* column = named.find(program.inputs[input]);
      const auto pieces = column != nullptr ? interpolate(options.interpolate, times, values_of(*column))
                                            : std::vector(rows.size(), Cubic{NAN});
      for (std::size_t i = 0; i < rows.size(); ++i)
        std::ranges::copy(pieces[i], &out[begin + i * width + 1 + 4 * input]);
    }
  });
}

// The state that each text in the table stands for.
std::map<std::string_view, std::string> dosed_states(const NamedTable& named,
                                                     const std::vector<std::string>& states) {
  std::map<std::string_view, std::string> meanings;
  for (std::int64_t row = 0; const std::string& typed : named["state"].texts) {
    const auto [entry, is_new] = meanings.try_emplace(typed);
    if (is_new) entry->second = meaning(typed, states);
    if (is_new && std::ranges::count(states, entry->second) == 0)
      throw UserError(fmt::format("{}: the model has no state `{}`{}", named.table.where(row), typed,
                                  did_you_mean(typed, states)));
    ++row;
  }
  return meanings;
}

Timeline dose_timeline(const abi::Manifest& program, const NamedTable& named, std::int64_t runs) {
  struct Change {
    double time, bolus, rate;
    std::size_t state;
    int infusions;  // how many more are running afterwards
  };
  const Table& table = named.table;
  const TableColumn &times = named["t"], &amounts = named["amount"], &targets = named["state"],
                    *durations = named.find("duration");
  const auto states = dosed_states(named, program.states);
  std::vector<Change> changes;
  std::vector<double> rates(program.dosed.size());
  std::vector<int> running(program.dosed.size());
  return by_run(named, runs, 4, [&](Rows rows, std::vector<double>& out) {
    changes.clear();
    for (const std::int64_t row : rows) {
      const double time = finite(table, times, row), amount = finite(table, amounts, row);
      const double duration = durations != nullptr ? durations->numbers[row] : NAN;
      if (duration < 0 || std::isinf(duration))
        throw UserError(fmt::format("{}: the duration must be finite and not negative", table.where(row)));
      const std::size_t state =
          std::ranges::find(program.dosed, states.at(targets.texts[row])) - program.dosed.begin();
      if (time + duration > time)
        changes.insert(changes.end(), {{time, 0, amount / duration, state, 1},
                                       {time + duration, 0, -amount / duration, state, -1}});
      else
        changes.push_back({time, amount, 0, state, 0});
    }
    std::ranges::stable_sort(changes, {}, &Change::time);
    for (const Change& change : changes) {
      // Rounding must leave no trickle once the last infusion is over, in this run or the next.
      double& rate = rates[change.state];
      rate = (running[change.state] += change.infusions) == 0 ? 0 : rate + change.rate;
      out.insert(out.end(), {change.time, static_cast<double>(change.state), change.bolus, rate});
    }
  });
}

Timeline data_timeline(const std::filesystem::path& path, InputFiles& files) {
  const auto is_time = [](std::string_view heading) { return !meaning(heading, {"t"}).empty(); };
  const Table& table = files.table(
      "data", path,
      [&](std::string_view heading) { return is_time(heading) ? CellKind::number : CellKind::unknown; }, {});
  if (table.columns.size() != 2)
    throw UserError(fmt::format("{}: `distance` needs two columns, the time and the value, not {}",
                                table.where(), table.columns.size()));
  const int time = is_time(table.columns[1].name) ? 1 : 0;
  std::vector<std::array<double, 2>> points;
  points.reserve(table.rows);
  for (std::int64_t row = 0; row < table.rows; ++row)
    points.push_back({finite(table, table.columns[time], row), finite(table, table.columns[1 - time], row)});
  std::ranges::sort(points);
  Timeline timeline{.ranges = {0, static_cast<std::int32_t>(table.rows)}};
  for (const auto& point : points) timeline.rows.insert(timeline.rows.end(), point.begin(), point.end());
  return timeline;
}

}  // namespace

void survey_timelines(const Options& options, const abi::Manifest& model, InputFiles& files, Batch& batch) {
  std::int64_t runs = 1;
  const auto count_runs = [&](const NamedTable& named) {
    const TableColumn* column = named.find("run");
    for (std::int64_t row = 0; row < named.table.rows && column != nullptr; ++row)
      runs = std::max(runs, run_of(named.table, *column, row) + 1);
  };
  if (!options.input.empty()) count_runs(input_table(options, model, files));
  if (!options.doses.empty()) {
    const NamedTable doses = dose_table(options, files);
    count_runs(doses);
    std::set<std::string> dosed;
    for (const auto& [typed, state] : dosed_states(doses, model.states)) dosed.insert(state);
    batch.dosed.assign(dosed.begin(), dosed.end());
  }
  if (batch.grid.empty() && runs > 1) batch.grid = {{"run", batch.runs = runs}};
}

std::vector<Timeline> make_timelines(const Options& options, const abi::Manifest& program, InputFiles& files,
                                     std::int64_t runs) {
  if (program.inputs.empty() && program.dosed.empty() && program.data_files.empty()) return {};
  std::vector<Timeline> timelines(abi::first_data_timeline);
  if (!options.input.empty())
    timelines[abi::input_timeline] =
        input_timeline(options, program, input_table(options, program, files), runs);
  if (!options.doses.empty())
    timelines[abi::dose_timeline] = dose_timeline(program, dose_table(options, files), runs);
  for (const std::string& path : program.data_files) timelines.push_back(data_timeline(path, files));
  return timelines;
}

}  // namespace odec
