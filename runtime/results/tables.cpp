// A result as tables of rows, for programs (CSV) and for people.
#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <future>
#include <thread>
#include <variant>

#include "compiler/support/errors.h"
#include "odec/result.h"
#include "runtime/results/arrays.h"

namespace odec {
namespace {

using Cell = std::variant<std::int64_t, float, double, std::string_view>;

// A table has `parts` rows, such as times or windows, for each of its `runs`.
struct View {
  struct Column {
    std::string heading;
    std::function<Cell(std::int64_t run, std::int64_t part)> cell;
  };
  std::int64_t runs = 0;
  std::int64_t parts = 1;
  std::vector<Column> columns;

  // The array holds these names for each part, or the same for all parts.
  void add(const Array& array, const std::vector<std::string>& names, bool by_part = false) {
    const std::int64_t rows_per_part = by_part ? std::ssize(names) : 0;
    for (std::int64_t i = 0; i < std::ssize(names); ++i)
      columns.push_back({names[i], [&array, i, rows_per_part](std::int64_t run, std::int64_t part) -> Cell {
                           const std::int64_t row = part * rows_per_part + i;
                           if (array.type == Type::f64) return elements<double>(array, row)[run];
                           if (array.type == Type::f32) return elements<float>(array, row)[run];
                           return static_cast<std::int64_t>(array.at(row, run));
                         }});
  }
};

std::int64_t run_number(const Result& result, std::int64_t column) {
  return result.run_numbers.present() ? static_cast<std::int64_t>(result.run_numbers.at(0, column)) : column;
}

View reduced_view(const Result& result) {
  View view{.runs = std::ssize(result.names.reduced)};
  view.columns.push_back(
      {"name", [&](std::int64_t row, std::int64_t) { return std::string_view(result.names.reduced[row]); }});
  view.add(result.reduced_times, {"t"});
  for (std::int64_t i = 0; i < std::ssize(result.names.statistics); ++i)
    view.columns.push_back({result.names.statistics[i],
                            [&, i](std::int64_t row, std::int64_t) { return result.reduced.at(row, i); }});
  return view;
}

View events_view(const Result& result) {
  const Array& log = result.event_log;
  auto firings =
      std::make_shared<std::vector<std::pair<std::int64_t, std::int64_t>>>();  // a run and its first row in
                                                                               // the log
  for (std::int64_t run = 0; run < log.columns(); ++run)
    for (std::int64_t slot = 0; slot < elements<std::int32_t>(result.event_counts)[run]; ++slot)
      firings->emplace_back(run, slot * log.shape[1]);
  const auto field = [&log, firings](std::int64_t index) {
    return [&log, firings, index](std::int64_t firing, std::int64_t) {
      return log.at((*firings)[firing].second + index, (*firings)[firing].first);
    };
  };
  View view{.runs = std::ssize(*firings)};
  view.columns.push_back({"run", [&result, firings](std::int64_t firing, std::int64_t) {
                            return run_number(result, (*firings)[firing].first);
                          }});
  view.columns.push_back({"event", [&result, index = field(0)](std::int64_t firing, std::int64_t) {
                            return std::string_view(
                                result.names.events.at(static_cast<std::size_t>(index(firing, 0))));
                          }});
  view.columns.push_back({"t", field(1)});
  for (std::int64_t i = 2; i < log.shape[1]; ++i)
    view.columns.push_back({result.names.final.at(i - 2), field(i)});
  return view;
}

View view_of(const Result& result, std::string_view table) {
  const Array& needed = table == "final"       ? result.final
                        : table == "series"    ? result.series
                        : table == "summaries" ? result.summaries
                        : table == "events"    ? result.event_log
                                               : result.reduced;
  if (!needed.present() || needed.gpu)
    throw UserError(fmt::format("the result has no table `{}` in host memory", table));
  if (table == "reduced") return reduced_view(result);
  if (table == "events") return events_view(result);

  View view{.runs = needed.columns(), .parts = table == "final" ? 1 : needed.shape[0]};
  view.columns.push_back({"run", [&](std::int64_t run, std::int64_t) { return run_number(result, run); }});
  if (table == "series") {
    view.columns.push_back({"t", [&](std::int64_t run, std::int64_t row) {
                              return elements<double>(result.times)[row] +
                                     (result.times_are_relative ? result.recording.at(0, run) : 0);
                            }});
    view.add(result.series, result.names.series, true);
    return view;
  }
  view.columns.push_back({"status", [&](std::int64_t run, std::int64_t) { return result.status_of(run); }});
  if (table == "final") view.add(result.steps, {"steps"});
  view.add(result.varied, result.names.varied);
  if (table == "final") {
    view.add(result.reached, {"t"});
    view.add(result.final, result.names.final);
  } else {
    view.columns.push_back({"window", [](std::int64_t, std::int64_t window) { return window; }});
    view.add(result.summaries, result.names.summaries, true);
  }
  return view;
}

void append_csv(fmt::memory_buffer& out, std::string_view text) {
  const bool quoted = text.find_first_of(",\"\r\n") != std::string_view::npos;
  if (quoted) out.push_back('"');
  // A spreadsheet would take these for the start of a formula.
  if (text.find_first_of("=+-@\t\r") == 0) out.push_back('\'');
  for (const char c : text) {
    if (c == '"') out.push_back(c);
    out.push_back(c);
  }
  if (quoted) out.push_back('"');
}

void append_csv(fmt::memory_buffer& out, auto number) {
  if (std::isnan(number))
    out.append(std::string_view("nan"));
  else
    fmt::format_to(fmt::appender(out), FMT_COMPILE("{}"), number);
}

void append_row(fmt::memory_buffer& out, const View& view, const auto& cell_of) {
  for (const View::Column& column : view.columns) {
    std::visit([&](auto value) { append_csv(out, value); }, Cell(cell_of(column)));
    out.push_back(&column == &view.columns.back() ? '\n' : ',');
  }
}

fmt::memory_buffer csv_rows(const View& view, std::int64_t begin, std::int64_t end) {
  constexpr std::size_t usual_cell = 20;
  fmt::memory_buffer text;
  text.reserve((end - begin) * view.columns.size() * usual_cell);
  for (std::int64_t row = begin; row < end; ++row)
    append_row(text, view, [run = row / view.parts, part = row % view.parts](const View::Column& column) {
      return column.cell(run, part);
    });
  return text;
}

std::string readable(const Cell& cell) {
  return std::visit(
      []<class T>(T value) {
        if constexpr (std::is_floating_point_v<T>)
          return std::isnan(value) ? "nan" : fmt::format("{:.6g}", value);
        else
          return fmt::to_string(value);
      },
      cell);
}

// All of [0, count), or its two ends with -1 between them.
std::vector<std::int64_t> ends_of(std::int64_t count, std::int64_t each) {
  std::vector<std::int64_t> shown;
  for (std::int64_t i = 0; i < count; ++i) {
    const bool skip = i == each && count > 2 * each + 1;
    shown.push_back(skip ? -1 : i);
    if (skip) i = count - each - 1;
  }
  return shown;
}

}  // namespace

void write_csv(const Result& result, std::string_view table,
               const std::function<void(std::string_view)>& write) {
  const View view = view_of(result, table);
  fmt::memory_buffer header;
  append_row(header, view, [](const View::Column& column) { return std::string_view(column.heading); });
  write({header.data(), header.size()});

  // Finding the shortest digits takes far longer than writing them, so threads make the next blocks
  // meanwhile.
  constexpr std::int64_t cells_in_a_block = 1 << 15;
  const std::int64_t rows = view.runs * view.parts, block = cells_in_a_block / std::ssize(view.columns) + 1;
  const std::size_t threads = rows > block ? std::clamp(std::thread::hardware_concurrency(), 1U, 16U) : 1;
  std::deque<std::future<fmt::memory_buffer>> blocks;
  for (std::int64_t next = 0; next < rows || !blocks.empty(); blocks.pop_front()) {
    for (; next < rows && blocks.size() < threads; next += block)
      blocks.push_back(std::async(threads > 1 ? std::launch::async : std::launch::deferred, csv_rows,
                                  std::cref(view), next, std::min(next + block, rows)));
    const fmt::memory_buffer text = blocks.front().get();
    write({text.data(), text.size()});
  }
}

std::string_view main_table(const Result& result) {
  if (result.run_numbers.present() || result.summaries.rows() > 0) return "summaries";
  if (result.reduced.present()) return "reduced";
  return result.series.rows() > 0 ? "series" : "final";
}

std::string preview(const Result& result) {
  const View view = view_of(result, main_table(result));
  const std::vector<std::int64_t> rows = ends_of(view.runs * view.parts, 6);
  std::vector<std::string> lines(rows.size() + 1);
  for (const std::int64_t index : ends_of(std::ssize(view.columns), 5)) {
    std::vector<std::string> cells{index < 0 ? "…" : view.columns[index].heading};
    for (const std::int64_t row : rows)
      cells.push_back(index < 0 || row < 0
                          ? "…"
                          : readable(view.columns[index].cell(row / view.parts, row % view.parts)));
    std::int64_t width = 0;
    for (const std::string& cell : cells)
      width = std::max(width, std::ranges::count_if(cell, [](char byte) { return (byte & 0xc0) != 0x80; }));
    for (std::size_t i = 0; i < cells.size(); ++i)
      lines[i] += fmt::format("{}{:>{}}", index == 0 ? "" : "  ", cells[i], width);
  }
  std::string text;
  for (const std::string& line : lines) text += line + '\n';
  return text;
}

}  // namespace odec
