#include "runtime/results/table_view.h"

#include <fmt/format.h>

#include "compiler/support/errors.h"
#include "runtime/results/arrays.h"

namespace odec {
namespace {

using Position = std::int64_t;

// The array holds these names for each part, or the same for all parts.
void add_array(TableView& view, const Array& array, const std::vector<std::string>& names,
               bool by_part = false) {
  const Position rows_per_part = by_part ? std::ssize(names) : 0;
  for (Position i = 0; i < std::ssize(names); ++i)
    view.fields.push_back(
        {names[i], array.type, [&array, i, rows_per_part](Position run, Position part) -> TableCell {
           const Position row = part * rows_per_part + i;
           if (array.type == Type::f64) return elements<double>(array, row)[run];
           if (array.type == Type::f32) return elements<float>(array, row)[run];
           return static_cast<Position>(array.at(row, run));
         }});
}

Position run_number(const Result& result, Position column) {
  return result.run_numbers.present() ? static_cast<Position>(result.run_numbers.at(0, column)) : column;
}

// `column_of` tells where a row's run is in the result's arrays.
void add_run(TableView& view, const Result& result, const std::function<Position(Position)>& column_of) {
  view.fields.push_back({"run", Type::i64, [&result, column_of](Position row, Position) {
                           return run_number(result, column_of(row));
                         }});
  if (result.ids.empty()) return;
  view.fields.push_back(
      {"id", Type::i64,
       [&result, column_of](Position row, Position) { return result.subject_of(column_of(row)); },
       result.ids});
}

TableView reduced_view(const Result& result) {
  TableView view{.runs = std::ssize(result.names.reduced)};
  view.fields.push_back(
      {"name", Type::i64, [](Position row, Position) { return row; }, result.names.reduced});
  add_array(view, result.reduced_times, {"t"});
  for (Position i = 0; i < std::ssize(result.names.statistics); ++i)
    view.fields.push_back({result.names.statistics[i], Type::f64,
                           [&, i](Position row, Position) { return result.reduced.at(row, i); }});
  return view;
}

TableView events_view(const Result& result) {
  struct Firing {
    Position run, first_row;  // in the log
  };
  const Array& log = result.event_log;
  const auto firings = std::make_shared<std::vector<Firing>>();
  for (Position run = 0; run < log.columns(); ++run)
    for (Position slot = 0; slot < elements<std::int32_t>(result.event_counts)[run]; ++slot)
      firings->push_back({run, slot * log.shape[1]});
  const auto logged = [&log, firings](Position entry) {
    return [&log, firings, entry](Position firing, Position) {
      return log.at((*firings)[firing].first_row + entry, (*firings)[firing].run);
    };
  };
  TableView view{.runs = std::ssize(*firings)};
  add_run(view, result, [firings](Position firing) { return (*firings)[firing].run; });
  view.fields.push_back(
      {"event", Type::i32,
       [event = logged(0)](Position firing, Position) { return static_cast<Position>(event(firing, 0)); },
       result.names.events});
  view.fields.push_back({"t", Type::f64, logged(1)});
  for (Position i = 2; i < log.shape[1]; ++i)
    view.fields.push_back({result.names.final.at(i - 2), Type::f64, logged(i)});
  return view;
}

const Array* array_behind(const Result& result, std::string_view table) {
  const Array* const arrays[] = {&result.final, &result.series, &result.summaries, &result.event_log,
                                 &result.reduced};
  static_assert(std::size(arrays) == std::size(table_names));
  for (std::size_t i = 0; i < std::size(arrays); ++i)
    if (table_names[i] == table && arrays[i]->present()) return arrays[i];
  return nullptr;
}

template <class Element, class Value>
void copy_field(const TableView& view, const TableView::ColumnView& field, const Array& to) {
  Element* next = elements<Element>(to);
  for (Position run = 0; run < view.runs; ++run)
    for (Position part = 0; part < view.parts; ++part)
      *next++ = static_cast<Element>(std::get<Value>(field.value(run, part)));
}

}  // namespace

bool has_table(const Result& result, std::string_view table) {
  return array_behind(result, table) != nullptr;
}

std::string_view main_table(const Result& result) {
  if (result.run_numbers.present() || result.summaries.rows() > 0) return "summaries";
  if (result.reduced.present()) return "reduced";
  return result.series.rows() > 0 ? "series" : "final";
}

TableView view_of(const Result& result, std::string_view table) {
  const Array* array = array_behind(result, table);
  if (array == nullptr || array->gpu)
    throw UserError(
        fmt::format("the result has no table `{}`{}", table, array != nullptr ? " in host memory" : ""));
  if (table == "reduced") return reduced_view(result);
  if (table == "events") return events_view(result);

  TableView view{.runs = array->columns(), .parts = table == "final" ? 1 : array->shape[0]};
  add_run(view, result, std::identity());
  if (table == "series") {
    view.fields.push_back({"t", Type::f64, [&](Position run, Position row) {
                             return elements<double>(result.times)[row] +
                                    (result.times_are_relative ? result.recording.at(0, run) : 0);
                           }});
    add_array(view, result.series, result.names.series, true);
    return view;
  }
  add_array(view, result.status, {"status"});
  view.fields.back().labels.assign(status_names().begin(), status_names().end());
  if (table == "final") add_array(view, result.steps, {"steps"});
  add_array(view, result.varied, result.names.varied);
  if (table == "final") {
    add_array(view, result.reached, {"t"});
    add_array(view, result.final, result.names.final);
  } else {
    view.fields.push_back({"window", Type::i64, [](Position, Position window) { return window; }});
    add_array(view, result.summaries, result.names.summaries, true);
  }
  return view;
}

std::vector<ResultColumn> table_columns(const Result& result, std::string_view table) {
  // In the order of Type.
  constexpr decltype(&copy_field<double, double>) copiers[] = {
      copy_field<std::uint8_t, Position>, copy_field<std::int32_t, Position>, copy_field<Position, Position>,
      copy_field<float, float>, copy_field<double, double>};
  const TableView view = view_of(result, table);
  std::vector<ResultColumn> columns;
  for (const TableView::ColumnView& field : view.fields) {
    columns.push_back({field.heading, make_array(field.type, {view.rows()}), field.labels});
    copiers[static_cast<int>(field.type)](view, field, columns.back().values);
  }
  return columns;
}

}  // namespace odec
