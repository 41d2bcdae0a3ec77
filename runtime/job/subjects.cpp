#include "runtime/job/subjects.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/support/errors.h"
#include "compiler/support/text.h"
#include "runtime/job/array_values.h"
#include "runtime/job/ids.h"

namespace odec {
namespace {

void add_column(BatchBuilder& builder, const Column& column);

void add_array_column(BatchBuilder& builder, const Column& column) {
  const SettableNames& names = builder.names;
  const SettableNames::Match match = names.find_heading(column.name);
  check_shape("each row of the table", column.shape, column.name, names.shape_of(match));
  const std::int64_t pitch = column.element_stride * (column.is_float ? sizeof(float) : sizeof(double));
  for (std::int64_t i = 0; i < std::ssize(match); ++i)
    add_column(builder, {names.name_of(match[i]), static_cast<const std::byte*>(column.data) + i * pitch,
                         column.size, column.gpu, column.stride, column.is_float});
}

void add_column(BatchBuilder& builder, const Column& column) {
  if (!column.shape.empty()) return add_array_column(builder, column);
  if (!column.labels.empty()) throw UserError(fmt::format("table: `{}` must hold numbers", column.name));
  builder.note_place(column);
  builder.vary(builder.names.find_heading(column.name), column, message("the table"));
}

void set_ids(BatchBuilder& builder, const Table& table, const TableColumn& column) {
  if (!builder.batch.ids.empty())
    throw UserError(fmt::format("{}: two columns stand for `id`", table.where()));
  check_ids(table, column);
  for (const double label : column.numbers)
    builder.batch.ids.push_back(column.labels[static_cast<std::size_t>(label)]);
}

}  // namespace

void add_table(BatchBuilder& builder, InputFiles& files) {
  const Options& options = builder.options;
  Batch& batch = builder.batch;
  const auto kind_of = [&](std::string_view heading) {
    if (!builder.names.find_heading(heading).empty()) return CellKind::number;
    return lower_case(heading) == "id" ? CellKind::id : CellKind::unknown;
  };
  const auto refuse = [&](const std::string& origin, const std::string& heading) {
    builder.names.refuse(message("{}", origin), heading, message(", and --ignore skips a column"));
  };
  if (!options.table.file.empty()) {
    const Table& table = files.table("table", options.table, kind_of, [&](const Table& header) {
      for (const TableColumn& column : header.columns)
        if (column.kind == CellKind::unknown) refuse(header.where(), column.name);
    });
    batch.table_rows = table.rows;
    for (const TableColumn& column : table.columns)
      column.kind == CellKind::id ? set_ids(builder, table, column)
                                  : add_column(builder, {column.name, column.numbers.data(), table.rows});
  }
  // These are used where they lie, which may be on a GPU.
  for (const Column& column : options.table.columns) {
    if (files.is_ignored(column.name)) continue;
    const CellKind kind = kind_of(column.name);
    if (kind == CellKind::unknown) refuse("table", column.name);
    if (batch.table_rows == 0) batch.table_rows = column.size;
    if (column.size != batch.table_rows || column.size == 0)
      throw UserError(fmt::format(
          "table: `{}` has {} values, but each column needs one for every run, and the first has {}",
          column.name, column.size, batch.table_rows));
    kind == CellKind::id ? set_ids(builder, {.path = "table"}, copy_column(column, kind, "table"))
                         : add_column(builder, column);
  }
  if (batch.table_rows > 0) builder.add_axis("run", batch.table_rows, batch.varied.size());
}

void add_subjects(BatchBuilder& builder, const ForcingFiles& forcing) {
  Batch& batch = builder.batch;
  if (batch.table_rows > 0) return;
  std::vector<IdColumn> columns;
  for (const RunTable* table : forcing.given())
    if (!table->ids().empty()) columns.push_back({&table->table(), table->find("id")});
  batch.ids = collect_ids(columns);
  if (!batch.ids.empty()) builder.add_axis("run", std::ssize(batch.ids), 0);
}

void add_covariates(BatchBuilder& builder, const Records& records, std::span<const std::string> ids) {
  Batch& batch = builder.batch;
  const RunTable& rows = records.rows();
  if (records.covariates().empty()) return;
  const std::vector<std::int64_t> places =
      rows.ids().empty() ? std::vector<std::int64_t>{0} : rows.places_of(ids);
  if (const auto lacking = std::ranges::find(places, unmatched_id); lacking != places.end())
    throw UserError(fmt::format("{}: no row has the id `{}`, which so has no value for `{}`",
                                rows.table().path, ids[lacking - places.begin()],
                                records.covariates()[0].name));
  for (const Records::Covariate& covariate : records.covariates()) {
    const auto values = std::make_shared<std::vector<double>>();
    for (const std::int64_t place : places) values->push_back(covariate.first_values[place]);
    batch.covariates.push_back(values);
    if (batch.ids.empty()) builder.follow_earlier_ids();
    builder.vary(builder.names.find(covariate.name),
                 Column{covariate.name, values->data(), std::ssize(places)}, flag_name("records"));
  }
}

void add_forcing(BatchBuilder& builder, ForcingFiles forcing) {
  Batch& batch = builder.batch;
  std::vector<const RunTable*> numbered = forcing.given();
  std::erase_if(numbered, [](const RunTable* table) { return table->find("run") == nullptr; });
  if (batch.grid.empty() && !numbered.empty()) {
    const RunTable& first = *std::ranges::min(numbered, {}, &RunTable::first_run);
    const std::int64_t runs = std::ranges::max(numbered, {}, &RunTable::last_run)->last_run() + 1;
    if (first.first_run() > 0)
      throw option_error(
          "{}: `run` starts at {}, but runs count from 0, so run 0 would have no rows; head the column "
          "`id` to get a run for each of its values, or ask for --runs {}",
          first.table().where(), first.first_run(), runs);
    if (runs > 1) builder.add_axis("run", runs, batch.varied.size());
  }
  batch.forcing = std::move(forcing);
}

}  // namespace odec
