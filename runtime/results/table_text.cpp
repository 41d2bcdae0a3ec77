// A result's tables as text, for programs (CSV) and for people.
#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <future>
#include <thread>
#include <variant>

#include "runtime/results/table_view.h"

namespace odec {
namespace {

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

void append_row(fmt::memory_buffer& out, const TableView& view, const auto& cell_of) {
  for (const TableView::ColumnView& column : view.columns) {
    std::visit([&](auto value) { append_csv(out, value); }, TableCell(cell_of(column)));
    out.push_back(&column == &view.columns.back() ? '\n' : ',');
  }
}

fmt::memory_buffer csv_rows(const TableView& view, std::int64_t begin, std::int64_t end) {
  constexpr std::size_t usual_cell = 20;
  fmt::memory_buffer text;
  text.reserve((end - begin) * view.columns.size() * usual_cell);
  for (std::int64_t row = begin; row < end; ++row)
    append_row(text, view,
               [run = row / view.parts, part = row % view.parts](const TableView::ColumnView& column) {
                 return column.cell(run, part);
               });
  return text;
}

std::string readable(const TableCell& cell) {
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
  const TableView view = view_of(result, table);
  fmt::memory_buffer header;
  append_row(header, view,
             [](const TableView::ColumnView& column) { return std::string_view(column.heading); });
  write({header.data(), header.size()});

  // Finding the shortest digits takes far longer than writing them, so threads make the next blocks
  // meanwhile.
  constexpr std::int64_t cells_in_a_block = 1 << 15;
  const std::int64_t rows = view.rows(), block = cells_in_a_block / std::ssize(view.columns) + 1;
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

std::string preview(const Result& result) {
  const TableView view = view_of(result, main_table(result));
  const std::vector<std::int64_t> rows = ends_of(view.rows(), 6);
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
