#include "runtime/results/table_view.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/support/errors.h"
#include "runtime/platform/host.h"
#include "runtime/results/arrays.h"

namespace odec {
namespace {

using Position = std::int64_t;

template <class Element>
constexpr Type type_of = std::is_same_v<Element, double>         ? Type::f64
                         : std::is_same_v<Element, float>        ? Type::f32
                         : std::is_same_v<Element, std::int32_t> ? Type::i32
                         : std::is_same_v<Element, std::uint8_t> ? Type::u8
                                                                 : Type::i64;

// `value(run, part)` is inlined into the copy's loop, which is several times as fast as a call for each cell.
template <class Value>
void add_column(TableView& view, std::string heading, const Value& value,
                std::vector<std::string> labels = {}) {
  using Element = decltype(value(0, 0));
  using Shown = std::conditional_t<std::is_integral_v<Element>, std::int64_t, Element>;
  const auto copy = [value](Position runs, Position parts) {
    Array array = make_array(type_of<Element>, {runs * parts});
    auto* next = elements<Element>(array);
    prefer_large_pages(next, runs * parts * sizeof(Element));
    for (Position run = 0; run < runs; ++run)
      for (Position part = 0; part < parts; ++part) *next++ = value(run, part);
    return array;
  };
  view.columns.push_back(
      {std::move(heading),
       [value](Position run, Position part) -> TableCell { return Shown{value(run, part)}; }, copy,
       std::move(labels)});
}

// The array holds these names for each part, or the same for all parts.
template <class Element>
void add_array(TableView& view, const Array& array, const std::vector<std::string>& names,
               bool by_part = false) {
  const Position part_stride = by_part ? std::ssize(names) * array.stride : 0;
  for (Position i = 0; i < std::ssize(names); ++i)
    add_column(view, names[i],
               [first = elements<Element>(array, i), part_stride](Position run, Position part) {
                 return first[part * part_stride + run];
               });
}

void add_reals(TableView& view, const Array& array, const std::vector<std::string>& names,
               bool by_part = false) {
  (array.type == Type::f32 ? add_array<float> : add_array<double>)(view, array, names, by_part);
}

Position run_number(const Result& result, Position column) {
  return result.run_numbers.present() ? static_cast<Position>(result.run_numbers.at(0, column)) : column;
}

// `column_of` tells where a row's run is in the result's arrays.
void add_run(TableView& view, const Result& result, const auto& column_of) {
  add_column(view, "run",
             [&result, column_of](Position row, Position) { return run_number(result, column_of(row)); });
  if (result.ids.empty()) return;
  add_column(
      view, "id", [&result, column_of](Position row, Position) { return result.subject_of(column_of(row)); },
      result.ids);
}

TableView reduced_view(const Result& result) {
  TableView view{.runs = std::ssize(result.names.reduced)};
  add_column(view, "name", [](Position row, Position) { return row; }, result.names.reduced);
  add_reals(view, result.reduced_times, {"t"});
  for (Position i = 0; i < std::ssize(result.names.statistics); ++i)
    add_column(view, result.names.statistics[i],
               [&, i](Position row, Position) { return result.reduced.at(row, i); });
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
  add_column(
      view, "event",
      [event = logged(0)](Position firing, Position) { return static_cast<Position>(event(firing, 0)); },
      result.names.events);
  add_column(view, "t", logged(1));
  for (Position i = 2; i < log.shape[1]; ++i) add_column(view, result.names.final.at(i - 2), logged(i));
  return view;
}

// A column of data that has a saved value's name is `NAME.observed`.
TableView observations_view(const Result& result) {
  struct Row {
    std::int32_t run, observed;
  };
  const auto rows = std::make_shared<std::vector<Row>>();
  rows->reserve(result.predictions.columns());
  for (std::int32_t run = 0; run < result.observed_rows.rows(); ++run) {
    const auto* range = elements<std::int32_t>(result.observed_rows, run);
    for (std::int32_t row = range[0]; row < range[1]; ++row) rows->push_back({run, row});
  }
  const auto observed = [&](Position name) {
    return [values = elements<double>(result.observed, name), rows](Position row, Position) {
      return values[(*rows)[row].observed];
    };
  };
  TableView view{.runs = std::ssize(*rows)};
  add_run(view, result, [rows](Position row) { return Position{(*rows)[row].run}; });
  add_column(view, "t", observed(0));
  add_reals(view, result.predictions, result.names.predictions);
  for (Position i = 0; const std::string& name : result.names.observed)
    add_column(view, std::ranges::contains(result.names.predictions, name) ? name + ".observed" : name,
               observed(++i));
  return view;
}

const Array* array_behind(const Result& result, std::string_view table) {
  const Array* const arrays[] = {&result.final,     &result.series,  &result.summaries,
                                 &result.event_log, &result.reduced, &result.predictions};
  static_assert(std::size(arrays) == std::size(table_names));
  for (std::size_t i = 0; i < std::size(arrays); ++i)
    if (table_names[i] == table && arrays[i]->present()) return arrays[i];
  return nullptr;
}

}  // namespace

bool has_table(const Result& result, std::string_view table) {
  return array_behind(result, table) != nullptr;
}

std::string_view main_table(const Result& result) {
  if (result.run_numbers.present() || result.summaries.rows() > 0) return "summaries";
  if (result.reduced.present()) return "reduced";
  if (result.series.rows() > 0) return "series";
  return result.predictions.present() ? "observations" : "final";
}

TableView view_of(const Result& result, std::string_view table) {
  const Array* array = array_behind(result, table);
  if (array == nullptr || array->gpu)
    throw UserError(
        fmt::format("the result has no table `{}`{}", table, array != nullptr ? " in host memory" : ""));
  if (table == "reduced") return reduced_view(result);
  if (table == "observations") return observations_view(result);
  if (table == "events") return events_view(result);

  TableView view{.runs = array->columns(), .parts = table == "final" ? 1 : array->shape[0]};
  add_run(view, result, [](Position run) { return run; });
  if (table == "series") {
    add_column(view, "t", [&](Position run, Position row) {
      const double time = elements<double>(result.times)[row];
      if (!result.times_are_relative) return time;
      return result.recording.at(0, run) +
             time * (result.recording.rows() > 2 ? result.recording.at(2, run) : 1);
    });
    add_reals(view, result.series, result.names.series, true);
    return view;
  }
  add_array<std::uint8_t>(view, result.status, {"status"});
  view.columns.back().labels.assign(status_names().begin(), status_names().end());
  if (table == "final") add_array<std::int32_t>(view, result.steps, {"steps"});
  add_reals(view, result.varied, result.names.varied);
  if (table == "final") {
    add_reals(view, result.reached, {"t"});
    add_reals(view, result.final, result.names.final);
  } else {
    add_column(view, "window", [](Position, Position window) { return window; });
    add_reals(view, result.summaries, result.names.summaries, true);
  }
  return view;
}

std::vector<ResultColumn> table_columns(const Result& result, std::string_view table) {
  const TableView view = view_of(result, table);
  std::vector<ResultColumn> columns;
  columns.reserve(view.columns.size());
  for (const TableView::ColumnView& column : view.columns)
    columns.push_back({column.heading, column.copy(view.runs, view.parts), column.labels});
  return columns;
}

}  // namespace odec
