#include "runtime/job/time_tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "compiler/support/errors.h"
#include "compiler/support/spelling.h"
#include "compiler/support/text.h"
#include "runtime/abi/kernel.h"
#include "runtime/job/interpolation.h"
#include "runtime/options/message.h"
#include "runtime/tables/columns.h"

namespace odec {
namespace {

// One run's rows of a table.
struct Rows {
  std::span<const std::int64_t> order;  // of the whole table; empty where it is sorted by run
  std::int64_t begin, size;

  std::int64_t operator[](std::int64_t i) const { return order.empty() ? begin + i : order[begin + i]; }
};

const std::vector<std::string> dose_headings{"t", "state", "amount", "run", "duration"};

std::vector<std::string> input_headings(const abi::Manifest& model) {
  std::vector<std::string> names{"t", "run"};
  names.insert(names.end(), model.inputs.begin(), model.inputs.end());
  return names;
}

// The name that a heading stands for: itself, or the only one that differs from it in case.
std::string meaning(std::string_view heading, const std::vector<std::string>& names) {
  if (std::ranges::find(names, heading) != names.end()) return std::string(heading);
  const std::string lower = lower_case(heading);
  const auto same = [&](const std::string& name) { return lower_case(name) == lower; };
  if (std::ranges::count_if(names, same) == 1) return *std::ranges::find_if(names, same);
  return lower == "time" ? "t" : "";
}

const Table& read_named(InputFiles& files, std::string_view role, const TableSource& source,
                        const std::vector<std::string>& names) {
  const auto kind_of = [&](std::string_view heading) {
    const std::string name = meaning(heading, names);
    if (role == "doses" && (name == "state" || name == "duration"))
      return name == "state" ? CellKind::text : CellKind::number_or_empty;
    return name.empty() ? CellKind::unknown : CellKind::number;
  };
  return files.table(role, source, kind_of, [&](const Table& header) {
    for (const TableColumn& column : header.columns)
      if (column.kind == CellKind::unknown)
        throw UserError(fmt::format("{}: the column `{}` is none of {}{}", header.where(), column.name,
                                    fmt::join(names, ", "), did_you_mean(column.name, names)));
  });
}

// A table whose headings come from a fixed list.
class NamedTable {
 public:
  NamedTable(const Table& table, const std::vector<std::string>& names) : table(table) {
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

[[noreturn]] void refuse(const Table& table, const TableColumn& column, std::int64_t row) {
  throw UserError(
      fmt::format("{}: `{}` is {}, but must be finite", table.where(row), column.name, column.numbers[row]));
}

inline double finite(const Table& table, const TableColumn& column, std::int64_t row) {
  if (!std::isfinite(column.numbers[row])) refuse(table, column, row);
  return column.numbers[row];
}

// One more than the highest number in the `run` column, which is checked here.
std::int64_t count_runs(const NamedTable& named) {
  const TableColumn* column = named.find("run");
  double last = 0;
  for (std::int64_t row = 0; column != nullptr && row < named.table.rows; ++row) {
    const double run = column->numbers[row];
    const bool is_whole = run >= 0 && run < INT_MAX && run == static_cast<int>(run);
    if (!is_whole)
      throw UserError(
          fmt::format("{}: the run is {}, but runs are whole numbers from 0", named.table.where(row), run));
    last = std::max(last, run);
  }
  return static_cast<std::int64_t>(last) + 1;
}

// The rows by their run, and otherwise as they come: a counting sort.
std::vector<std::int64_t> sorted_by_run(std::span<const double> run_of, std::int64_t runs) {
  std::vector<std::int64_t> next(runs + 1), order(run_of.size());
  for (const double run : run_of) ++next[static_cast<std::size_t>(run) + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (std::int64_t row = 0; const double run : run_of) order[next[static_cast<std::size_t>(run)]++] = row++;
  return order;
}

// `append` adds the time_table's rows for one run's rows of the table: `rows` for all runs, each `width`
// wide.
template <class Append>
HostTimeTable by_run(const NamedTable& named, std::int64_t runs, std::size_t rows, std::size_t width,
                     Append append) {
  const Table& table = named.table;
  if (rows > INT_MAX / width) throw UserError(fmt::format("{} has too many rows", table.path));
  HostTimeTable time_table;
  reserve_numbers(time_table.rows, rows * width);
  const TableColumn* column = named.find("run");
  if (column == nullptr) {
    append(Rows{{}, 0, table.rows}, time_table.rows);
    time_table.ranges[1] = static_cast<std::int32_t>(rows);
    return time_table;
  }

  if (runs > INT_MAX / 2)
    throw UserError(fmt::format("{}: a `run` column can serve at most 2^30 runs", table.path));
  const std::vector<double>& run_of = column->numbers;
  if (const auto beyond =
          std::ranges::find_if(run_of, [&](double run) { return run >= static_cast<double>(runs); });
      beyond != run_of.end())
    throw UserError(fmt::format("{}: there is no run {}; the batch has the runs 0 to {}",
                                table.where(beyond - run_of.begin()), *beyond, runs - 1));
  const auto order =
      std::ranges::is_sorted(run_of) ? std::vector<std::int64_t>() : sorted_by_run(run_of, runs);
  time_table.ranges.assign(2 * runs, 0);
  std::int32_t filled = 0;
  for (Rows own{order, 0, 0}; own.begin < table.rows; own.begin += own.size) {
    const double run = run_of[own[0]];
    for (own.size = 1; own.begin + own.size < table.rows && run_of[own[own.size]] == run;) ++own.size;
    append(own, time_table.rows);
    std::int32_t* const range = &time_table.ranges[2 * static_cast<std::size_t>(run)];
    range[0] = filled;
    range[1] = filled = static_cast<std::int32_t>(time_table.rows.size() / width);
  }
  return time_table;
}

HostTimeTable input_table(const Options& options, const abi::Manifest& program, const Table& table,
                          std::int64_t runs) {
  const NamedTable named(table, input_headings(program));
  std::vector<const TableColumn*> columns;
  columns.reserve(program.inputs.size());
  for (const std::string& name : program.inputs) columns.push_back(named.find(name));
  if (std::ranges::count(columns, nullptr) == std::ssize(columns))
    throw UserError(fmt::format("{}: no column names an input; the model has {}", table.where(),
                                fmt::join(program.inputs, ", ")));
  const TableColumn& time = named["t"];
  const Interpolation kind = options.interpolate == "hold"    ? Interpolation::hold
                             : options.interpolate == "cubic" ? Interpolation::cubic
                                                              : Interpolation::linear;
  const std::size_t width = 1 + 4 * columns.size();
  std::vector<double> times;
  std::vector<Cubic> pieces;
  return by_run(named, runs, table.rows, width, [&](Rows rows, std::vector<double>& out) {
    times.resize(rows.size);
    pieces.resize(rows.size);
    for (std::int64_t i = 0; i < rows.size; ++i) times[i] = finite(table, time, rows[i]);
    if (const auto late = std::ranges::is_sorted_until(times); late != times.end())
      throw UserError(fmt::format("{}: the time {} comes after {}; times must not decrease",
                                  table.where(rows[late - times.begin()]), *late, late[-1]));
    if (options.periodic && times.front() == times.back())
      throw option_error("{}: --periodic needs at least two different times", table.where(rows[0]));
    out.resize(out.size() + rows.size * width);
    double* cell = &out.back() + 1 - rows.size * width;
    for (std::int64_t i = 0; i < rows.size; ++i) cell[i * width] = times[i];
    for (++cell; const TableColumn* column : columns) {
      for (std::int64_t i = 0; i < rows.size; ++i)
        pieces[i] = {column != nullptr ? finite(table, *column, rows[i]) : NAN};
      if (column != nullptr) interpolate(kind, times, pieces);
      for (std::int64_t i = 0; i < rows.size; ++i) std::ranges::copy(pieces[i], cell + i * width);
      cell += 4;
    }
  });
}

// The state that each of the table's labels stands for.
std::vector<std::string> dosed_states(const NamedTable& named, const std::vector<std::string>& states) {
  const TableColumn& column = named["state"];
  std::vector<std::string> meanings;
  for (const std::string& typed : column.labels) {
    const auto label = static_cast<double>(meanings.size());
    if (std::ranges::count(states, meanings.emplace_back(meaning(typed, states))) == 0)
      throw UserError(
          fmt::format("{}: the model has no state `{}`{}",
                      named.table.where(std::ranges::find(column.numbers, label) - column.numbers.begin()),
                      typed, did_you_mean(typed, states)));
  }
  return meanings;
}

HostTimeTable dose_table(const abi::Manifest& program, const Table& table, std::int64_t runs) {
  struct Change {
    double time, bolus, rate;
    std::int64_t state;
    int infusions;  // how many more are running afterwards
  };
  const NamedTable named(table, dose_headings);
  const TableColumn &times = named["t"], &amounts = named["amount"], &targets = named["state"],
                    *durations = named.find("duration");
  const auto duration_of = [&](std::int64_t row) {
    return durations != nullptr ? durations->numbers[row] : NAN;
  };
  const auto is_infusion = [&](std::int64_t row) {
    return times.numbers[row] + duration_of(row) > times.numbers[row];
  };
  std::vector<std::int64_t> state_of;
  for (const std::string& state : dosed_states(named, program.states.labels))
    state_of.push_back(std::ranges::find(program.dosed, state) - program.dosed.begin());
  const std::int64_t infusions =
      std::ranges::count_if(std::views::iota(std::int64_t{0}, table.rows), is_infusion);
  std::vector<Change> changes;
  std::vector<double> rates(program.dosed.size());
  std::vector<int> running(program.dosed.size());
  return by_run(named, runs, table.rows + infusions, 4, [&](Rows rows, std::vector<double>& out) {
    changes.clear();
    for (std::int64_t i = 0; i < rows.size; ++i) {
      const std::int64_t row = rows[i], state = state_of[static_cast<std::size_t>(targets.numbers[row])];
      const double time = finite(table, times, row), amount = finite(table, amounts, row),
                   duration = duration_of(row);
      if (duration < 0 || std::isinf(duration))
        throw UserError(fmt::format("{}: the duration must be finite and not negative", table.where(row)));
      if (is_infusion(row))
        changes.insert(changes.end(), {{time, 0, amount / duration, state, 1},
                                       {time + duration, 0, -amount / duration, state, -1}});
      else
        changes.push_back({time, amount, 0, state, 0});
    }
    if (!std::ranges::is_sorted(changes, {}, &Change::time))
      std::ranges::stable_sort(changes, {}, &Change::time);
    for (const Change& change : changes) {
      // Rounding must leave no trickle once the last infusion is over, in this run or the next.
      double& rate = rates[change.state];
      rate = (running[change.state] += change.infusions) == 0 ? 0 : rate + change.rate;
      for (const double cell : {change.time, static_cast<double>(change.state), change.bolus, rate})
        out.push_back(cell);
    }
  });
}

HostTimeTable data_table(const std::filesystem::path& path, InputFiles& files) {
  const auto is_time = [](std::string_view heading) { return !meaning(heading, {"t"}).empty(); };
  const Table& table = files.table(
      "data", {path},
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
  HostTimeTable time_table{.ranges = {0, static_cast<std::int32_t>(table.rows)}};
  for (const auto& point : points) time_table.rows.insert(time_table.rows.end(), point.begin(), point.end());
  return time_table;
}

}  // namespace

ForcingTables read_forcing(const Options& options, const abi::Manifest& model, InputFiles& files) {
  ForcingTables forcing;
  if (!options.input.empty()) {
    if (model.inputs.empty())
      throw option_error("--input: the model has no inputs; declare one, such as `input I = 0`");
    const std::vector<std::string> headings = input_headings(model);
    forcing.input = &read_named(files, "input", options.input, headings);
    forcing.runs = count_runs({*forcing.input, headings});
  }
  if (!options.doses.empty()) {
    forcing.doses = &read_named(files, "doses", options.doses, dose_headings);
    const NamedTable doses(*forcing.doses, dose_headings);
    forcing.runs = std::max(forcing.runs, count_runs(doses));
    const std::vector<std::string> states = dosed_states(doses, model.states.labels);
    const std::set<std::string> distinct(states.begin(), states.end());
    forcing.dosed.assign(distinct.begin(), distinct.end());
  }
  return forcing;
}

std::vector<HostTimeTable> make_time_tables(const Options& options, const ForcingTables& forcing,
                                            const abi::Manifest& program, InputFiles& files,
                                            std::int64_t runs) {
  if (program.inputs.empty() && program.dosed.empty() && program.data_files.empty()) return {};
  std::vector<HostTimeTable> time_tables(abi::first_data_table);
  if (forcing.input != nullptr)
    time_tables[abi::input_table] = input_table(options, program, *forcing.input, runs);
  if (forcing.doses != nullptr) time_tables[abi::dose_table] = dose_table(program, *forcing.doses, runs);
  for (const std::string& path : program.data_files) time_tables.push_back(data_table(path, files));
  return time_tables;
}

}  // namespace odec
