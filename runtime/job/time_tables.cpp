#include "runtime/job/time_tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/support/errors.h"
#include "runtime/abi/kernel.h"
#include "runtime/job/interpolation.h"
#include "runtime/options/message.h"
#include "runtime/tables/headings.h"

namespace odec {
namespace {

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
    for (std::int64_t i = 0; i < rows.size; ++i) times[i] = finite_cell(table, time, rows[i]);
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
        pieces[i] = {column != nullptr ? finite_cell(table, *column, rows[i]) : NAN};
      if (column != nullptr) interpolate(kind, times, pieces);
      for (std::int64_t i = 0; i < rows.size; ++i) std::ranges::copy(pieces[i], cell + i * width);
      cell += 4;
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
    points.push_back(
        {finite_cell(table, table.columns[time], row), finite_cell(table, table.columns[1 - time], row)});
  std::ranges::sort(points);
  HostTimeTable time_table{.ranges = {0, static_cast<std::int32_t>(table.rows)}};
  for (const auto& point : points) time_table.rows.append_range(point);
  return time_table;
}

}  // namespace

ForcingFiles read_forcing(const Options& options, const abi::Manifest& model, InputFiles& files) {
  ForcingFiles forcing;
  if (!options.input.empty()) {
    if (model.inputs.empty())
      throw option_error("--input: the model has no inputs; declare one, such as `input I = 0`");
    std::vector<std::string> headings{"t"};
    headings.append_range(model.inputs);
    forcing.input.emplace(files, "input", options.input, std::move(headings));
  }
  if (!options.doses.empty()) {
    forcing.doses = read_doses(files, options.doses);
    const std::vector<std::string> states = dosed_states(*forcing.doses, model);
    const std::set<std::string> distinct(states.begin(), states.end());
    forcing.dosed.assign_range(distinct);
  }
  if (!options.observe.empty()) forcing.observations = read_observations(files, options.observe, model);
  if (!options.records.empty()) {
    forcing.records = std::make_shared<Records>(files, options.records, model);
    forcing.dosed = forcing.records->dosed();
  }
  return forcing;
}

std::vector<HostTimeTable> make_time_tables(const Options& options, const ForcingFiles& forcing,
                                            const abi::Manifest& program, InputFiles& files,
                                            const Subjects& subjects) {
  if (!program.reads_time_tables()) return {};
  std::vector<HostTimeTable> time_tables(abi::first_data_table);
  if (forcing.input) time_tables[abi::input_table] = input_table(options, program, *forcing.input, subjects);
  if (forcing.doses) time_tables[abi::dose_table] = dose_table(*forcing.doses, program, subjects);
  for (const std::string& path : program.data_files) time_tables.push_back(data_table(path, files));
  return time_tables;
}

}  // namespace odec
