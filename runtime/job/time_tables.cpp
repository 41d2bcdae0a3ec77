#include "runtime/job/time_tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "compiler/support/errors.h"
#include "compiler/support/spelling.h"
#include "runtime/abi/kernel.h"
#include "runtime/job/interpolation.h"
#include "runtime/options/message.h"
#include "runtime/tables/headings.h"

namespace odec {
namespace {

[[noreturn]] void refuse(const Table& table, const TableColumn& column, std::int64_t row) {
  throw UserError(
      fmt::format("{}: `{}` is {}, but must be finite", table.where(row), column.name, column.numbers[row]));
}

inline double finite(const Table& table, const TableColumn& column, std::int64_t row) {
  if (!std::isfinite(column.numbers[row])) refuse(table, column, row);
  return column.numbers[row];
}

HostTimeTable input_table(const Options& options, const abi::Manifest& program, const RunTable& named,
                          const Subjects& subjects) {
  const Table& table = named.table();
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
  return named.by_run(subjects, table.rows, width, [&](RowsOfRun rows, std::vector<double>& out) {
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
std::vector<std::string> dosed_states(const RunTable& named, const std::vector<std::string>& states) {
  const TableColumn& column = named["state"];
  std::vector<std::string> meanings;
  for (const std::string& typed : column.labels) {
    const auto label = static_cast<double>(meanings.size());
    if (std::ranges::count(states, meanings.emplace_back(name_for_heading(typed, states))) == 0)
      throw UserError(
          fmt::format("{}: the model has no state `{}`{}",
                      named.table().where(std::ranges::find(column.numbers, label) - column.numbers.begin()),
                      typed, did_you_mean(typed, states)));
  }
  return meanings;
}

HostTimeTable dose_table(const abi::Manifest& program, const RunTable& named, const Subjects& subjects) {
  struct Change {
    double time, bolus, rate;
    std::int64_t state;
    int infusions;  // how many more are running afterwards
  };
  const Table& table = named.table();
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
  return named.by_run(subjects, table.rows + infusions, 4, [&](RowsOfRun rows, std::vector<double>& out) {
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

// By the headings. Where they do not tell, it is the first, unless only the second is in order.
int time_column(const Table& table) {
  const TableColumn &first = table.columns[0], &second = table.columns[1];
  if (const int lead = time_likeness(second.name) - time_likeness(first.name); lead != 0)
    return lead > 0 ? 1 : 0;
  if (!std::ranges::is_sorted(first.numbers) && std::ranges::is_sorted(second.numbers))
    throw UserError(fmt::format("{}: either `{}` or `{}` could be the time; head that column `t`",
                                table.where(), first.name, second.name));
  return 0;
}

HostTimeTable data_table(const std::filesystem::path& path, InputFiles& files) {
  const auto kind_of = [](std::string_view heading) {
    return name_for_heading(heading, std::vector<std::string>{"t"}).empty() ? CellKind::unknown
                                                                            : CellKind::number;
  };
  const Table& table = files.table("data", {path}, kind_of, {});
  if (table.columns.size() != 2)
    throw UserError(fmt::format("{}: `distance` needs two columns, the time and the value, not {}",
                                table.where(), table.columns.size()));
  const int time = time_column(table);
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

ForcingFiles read_forcing(const Options& options, const abi::Manifest& model, InputFiles& files) {
  ForcingFiles forcing;
  if (!options.input.empty()) {
    if (model.inputs.empty())
      throw option_error("--input: the model has no inputs; declare one, such as `input I = 0`");
    std::vector<std::string> headings{"t"};
    headings.insert(headings.end(), model.inputs.begin(), model.inputs.end());
    forcing.input.emplace(files, "input", options.input, std::move(headings));
  }
  if (!options.doses.empty()) {
    forcing.doses = RunTable(files, "doses", options.doses, {"t", "state", "amount", "duration"});
    const std::vector<std::string> states = dosed_states(*forcing.doses, model.states.labels);
    const std::set<std::string> distinct(states.begin(), states.end());
    forcing.dosed.assign(distinct.begin(), distinct.end());
  }
  return forcing;
}

std::vector<HostTimeTable> make_time_tables(const Options& options, const ForcingFiles& forcing,
                                            const abi::Manifest& program, InputFiles& files,
                                            const Subjects& subjects) {
  if (program.inputs.empty() && program.dosed.empty() && program.data_files.empty()) return {};
  std::vector<HostTimeTable> time_tables(abi::first_data_table);
  if (forcing.input) time_tables[abi::input_table] = input_table(options, program, *forcing.input, subjects);
  if (forcing.doses) time_tables[abi::dose_table] = dose_table(program, *forcing.doses, subjects);
  for (const std::string& path : program.data_files) time_tables.push_back(data_table(path, files));
  return time_tables;
}

}  // namespace odec
