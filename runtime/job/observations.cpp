#include "runtime/job/observations.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/support/errors.h"

namespace odec {
namespace {

// Empty if the distribution can yield the value.
std::string_view demand_of(std::string_view distribution, double value) {
  if (std::isinf(value)) return "finite";
  if (distribution == "lognormal" && value <= 0) return "positive";
  const bool counts = distribution == "poisson" || distribution == "negative_binomial";
  return counts && (value < 0 || value != std::floor(value)) ? "whole and not negative" : "";
}

// Those of a column that is also observed hold data.
std::vector<std::string> unobserved_parameters(const abi::Manifest& model) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < model.settable_values.size(); ++i)
    if (!model.settable_values[i].is_state &&
        !std::ranges::contains(model.observed, model.settable.labels[i]))
      names.push_back(model.settable.labels[i]);
  return names;
}

}  // namespace

std::vector<std::size_t> ObservationWriter::widths() const {
  return {2 + program_.observed.size() + program_.per_row.size(), 1 + program_.observed.size(), 1};
}

double ObservationWriter::datum(const Table& table, const TableColumn& column, std::int64_t row,
                                std::size_t observed) const {
  const double value = column.numbers[row];
  const std::string& distribution = program_.distributions.at(observed);
  if (const auto demand = std::isnan(value) ? "" : demand_of(distribution, value); !demand.empty())
    throw UserError(fmt::format("{}: `{}` is {}, but {} data are {}; an empty cell was not observed",
                                table.where(row), column.name, value, distribution, demand));
  return value;
}

void ObservationWriter::append(std::span<const Observation> observations, std::span<const double> cells,
                               double last_time, std::span<HostTimeTable> out) {
  const auto add_cells = [&](const Observation& of, std::size_t count, std::vector<double>& rows) {
    rows.append_range(cells.subspan(of.cells, count));
  };
  order_.resize(observations.size());
  std::ranges::iota(order_, 0);
  const auto time_of = [&](std::size_t place) { return observations[place].time; };
  if (!std::ranges::is_sorted(order_, {}, time_of)) std::ranges::stable_sort(order_, {}, time_of);
  for (const std::size_t place : order_) {
    out[0].rows.insert(out[0].rows.end(), {time_of(place), static_cast<double>(place)});
    add_cells(observations[place], program_.observed.size() + program_.per_row.size(), out[0].rows);
  }
  for (const Observation& observation : observations) {
    out[1].rows.push_back(observation.written_time);
    add_cells(observation, program_.observed.size(), out[1].rows);
  }
  out[2].rows.push_back(last_time);
}

RunTable read_observations(InputFiles& files, const TableSource& source, const abi::Manifest& model) {
  std::vector<std::string> headings{"t"};
  headings.append_range(model.observed);
  const std::size_t listed = headings.size();
  if (!model.observed.empty()) headings.append_range(unobserved_parameters(model));
  return {files,
          "observe",
          source,
          std::move(headings),
          [](std::string_view name) { return name == "t" ? CellKind::number : CellKind::number_or_empty; },
          listed};
}

std::vector<std::string> per_row_parameters(const RunTable& observations, const abi::Manifest& model) {
  std::vector<std::string> names = unobserved_parameters(model);
  std::erase_if(names, [&](const std::string& name) {
    return observations.find(name) == nullptr || model.observed.empty();
  });
  return names;
}

ObservationTables observation_tables(const RunTable& observations, const abi::Manifest& program,
                                     const Subjects& subjects) {
  const Table& table = observations.table();
  const TableColumn& times = observations["t"];
  std::vector<const TableColumn*> data, parameters;
  for (const std::string& name : program.observed) data.push_back(&observations[name]);
  for (const std::string& name : program.per_row) parameters.push_back(observations.find(name));
  ObservationWriter writer(program);
  std::vector<Observation> own;
  std::vector<double> cells;
  std::vector<HostTimeTable> tables =
      observations.by_run(subjects, writer.widths(), [&](RowsOfRun rows, std::span<HostTimeTable> out) {
        own.clear();
        cells.clear();
        for (std::int64_t i = 0; i < rows.size; ++i) {
          const double time = finite_cell(table, times, rows[i]);
          own.push_back({time, time, cells.size()});
          for (std::size_t k = 0; k < data.size(); ++k)
            cells.push_back(writer.datum(table, *data[k], rows[i], k));
          for (const TableColumn* column : parameters)
            cells.push_back(column == nullptr || std::isnan(column->numbers[rows[i]])
                                ? NAN
                                : finite_cell(table, *column, rows[i]));
        }
        writer.append(own, cells, std::ranges::max(own, {}, &Observation::time).time, out);
      });
  return {std::move(tables[0]), std::move(tables[1]), std::move(tables[2])};
}

}  // namespace odec
