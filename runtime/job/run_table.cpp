#include "runtime/job/run_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <numeric>

#include "compiler/support/spelling.h"
#include "compiler/support/text.h"
#include "runtime/job/ids.h"
#include "runtime/options/message.h"
#include "runtime/tables/columns.h"
#include "runtime/tables/headings.h"

namespace odec {
namespace {

// The rows by their key, and otherwise as they come: a counting sort.
std::vector<std::int64_t> sorted_by_key(std::span<const double> key_of, std::int64_t keys) {
  std::vector<std::int64_t> next(keys + 1), order(key_of.size());
  for (const double key : key_of) ++next[static_cast<std::size_t>(key) + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (std::int64_t row = 0; const double key : key_of) order[next[static_cast<std::size_t>(key)]++] = row++;
  return order;
}

[[noreturn]] void refuse_heading(const Table& table, const std::string& heading,
                                 const std::vector<std::string>& known, std::span<const std::string> listed) {
  const std::string suggestion = did_you_mean(heading, known);
  throw option_error("{}: the column `{}` is none of {}{}{}", table.where(), heading,
                     fmt::to_string(fmt::join(listed, ", ")),
                     listed.size() < known.size() ? " or the model's parameters" : "",
                     suggestion.empty() ? message("; --ignore skips a column") : message("{}", suggestion));
}

// `own` has a pair for each of a table's ids, and `places` tells which is each subject's.
std::vector<std::int32_t> ranges_by_id(std::int64_t runs, std::span<const std::int64_t> places,
                                       std::span<const std::int32_t> own) {
  std::vector<std::int32_t> ranges(2 * runs);
  const std::int64_t runs_each = runs / std::ssize(places);
  for (std::int64_t run = 0; run < runs; ++run)
    if (const std::int64_t place = places[run / runs_each]; place != unmatched_id)
      std::copy_n(&own[2 * place], 2, &ranges[2 * run]);
  return ranges;
}

}  // namespace

void refuse_not_finite(const Table& table, const TableColumn& column, std::int64_t row) {
  throw UserError(
      fmt::format("{}: `{}` is {}, but must be finite", table.where(row), column.name, column.numbers[row]));
}

RunTable::RunTable(InputFiles& files, std::string_view role, const TableSource& source,
                   std::vector<std::string> headings, const ExpectedColumns& kind_of, std::size_t listed) {
  // A model's own input, such as the current `Id`, keeps its name. A parameter does not.
  listed = std::min(listed, headings.size());
  const bool takes_ids = name_for_heading("id", std::span(headings).first(listed)).empty();
  headings.insert(headings.begin() + static_cast<std::ptrdiff_t>(listed++), "run");
  if (takes_ids) headings.insert(headings.begin() + static_cast<std::ptrdiff_t>(listed++), "id");
  const auto name_of = [&](std::string_view heading) {
    const std::string name = name_for_heading(heading, headings);
    return name.empty() ? name_for_heading(heading, std::span(headings).first(listed)) : name;
  };
  const auto expected = [&](std::string_view heading) {
    const std::string name = name_of(heading);
    if (name.empty()) return CellKind::unknown;
    if (takes_ids && name == "id") return CellKind::id;
    return kind_of && name != "run" ? kind_of(name) : CellKind::number;
  };
  table_ = &files.table(role, source, expected, [&](const Table& header) {
    for (const TableColumn& column : header.columns)
      if (column.kind == CellKind::unknown)
        refuse_heading(header, column.name, headings, std::span(headings).first(listed));
  });
  for (const TableColumn& column : table_->columns)
    if (const std::string name = name_of(column.name); !columns_.emplace(name, &column).second)
      throw UserError(fmt::format("{}: two columns stand for `{}`", table_->where(), name));

  runs_ = find("run");
  ids_ = takes_ids ? find("id") : nullptr;
  if (runs_ != nullptr && ids_ != nullptr)
    throw option_error("{}: rows go by `run` or by `id`, not by both; --ignore one of them", table_->where());
  if (runs_ != nullptr) read_run_numbers();
  if (ids_ != nullptr) check_ids(*table_, *ids_);
}

const TableColumn* RunTable::find(const std::string& name) const {
  return columns_.contains(name) ? columns_.at(name) : nullptr;
}

const TableColumn& RunTable::operator[](const std::string& name) const {
  if (find(name) == nullptr)
    throw UserError(fmt::format("{}: the column `{}` is missing", table_->where(), name));
  return *find(name);
}

void RunTable::read_run_numbers() {
  first_run_ = INT_MAX;
  for (std::int64_t row = 0; row < table_->rows; ++row) {
    const double run = runs_->numbers[row];
    const bool is_whole = run >= 0 && run < INT_MAX && run == static_cast<int>(run);
    if (!is_whole)
      throw UserError(
          fmt::format("{}: the run is {}, but runs are whole numbers from 0", table_->where(row), run));
    first_run_ = std::min(first_run_, static_cast<std::int64_t>(run));
    last_run_ = std::max(last_run_, static_cast<std::int64_t>(run));
  }
}

void RunTable::check_run_numbers(const Subjects& subjects) const {
  if (last_run_ >= subjects.runs)
    throw UserError(
        fmt::format("{}: there is no run {}; the batch has the runs 0 to {}. A column `id` can number "
                    "subjects in any way",
                    table_->where(first_row_with(*runs_, last_run_)), last_run_, subjects.runs - 1));
  const std::int64_t rows = subjects.table_rows;
  const bool counts_only_rows = last_run_ < rows || (last_run_ == rows && first_run_ > 0);
  if (rows > 1 && subjects.runs > rows && counts_only_rows)
    throw option_error(
        "{}: `run` seems to count the {} rows of --table, but each of those makes {} runs; name the rows by "
        "a column "
        "`id` in both files",
        table_->where(), rows, subjects.runs / rows);
}

std::vector<std::int64_t> RunTable::places_of(std::span<const std::string> batch_ids) const {
  if (batch_ids.empty())
    throw option_error("{}: the rows go by `{}`, so --table needs that column too", table_->where(),
                       ids_->name);
  std::vector<std::int64_t> places = match_ids(batch_ids, ids());
  const std::vector<bool> is_matched = matched_labels(places, ids().size());
  if (const auto stray = std::ranges::find(is_matched, false) - is_matched.begin(); stray < std::ssize(ids()))
    throw UserError(fmt::format("{}: no run has the id `{}`{}", table_->where(first_row_with(*ids_, stray)),
                                ids()[stray], hint_for_id(ids()[stray], batch_ids)));
  return places;
}

HostTimeTable RunTable::by_run(const Subjects& subjects, std::size_t rows, std::size_t width,
                               const Append& append) const {
  const auto append_to_one = [&](RowsOfRun own, std::span<HostTimeTable> out) {
    if (own.begin == 0) reserve_numbers(out[0].rows, std::min<std::size_t>(rows * width, INT_MAX));
    append(own, out[0].rows);
  };
  return std::move(by_run(subjects, {width}, append_to_one).front());
}

std::vector<HostTimeTable> RunTable::by_run(const Subjects& subjects, const std::vector<std::size_t>& widths,
                                            const AppendToEach& append) const {
  std::vector<HostTimeTable> results(widths.size());
  const auto add = [&](RowsOfRun own, std::size_t key) {
    const auto note_ends = [&](std::size_t side) {
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (results[i].rows.size() > INT_MAX)
          throw UserError(fmt::format("{} has too many rows", table_->path));
        results[i].ranges[2 * key + side] = static_cast<std::int32_t>(results[i].rows.size() / widths[i]);
      }
    };
    note_ends(0);
    append(own, results);
    note_ends(1);
  };
  const TableColumn* keys = runs_ != nullptr ? runs_ : ids_;
  if (keys == nullptr) {
    add({{}, 0, table_->rows}, 0);
    return results;
  }

  if (subjects.runs > INT_MAX / 2)
    throw UserError(fmt::format("{}: a column `{}` can serve at most 2^30 runs", table_->path, keys->name));
  if (runs_ != nullptr) check_run_numbers(subjects);
  const auto places = ids_ != nullptr ? places_of(subjects.ids) : std::vector<std::int64_t>();
  const std::vector<double>& key_of = keys->numbers;
  const std::int64_t key_count = runs_ != nullptr ? subjects.runs : std::ssize(ids());
  const auto order =
      std::ranges::is_sorted(key_of) ? std::vector<std::int64_t>() : sorted_by_key(key_of, key_count);
  for (HostTimeTable& result : results) result.ranges.assign(2 * key_count, 0);
  for (RowsOfRun own{order, 0, 0}; own.begin < table_->rows; own.begin += own.size) {
    const double key = key_of[own[0]];
    for (own.size = 1; own.begin + own.size < table_->rows && key_of[own[own.size]] == key;) ++own.size;
    add(own, static_cast<std::size_t>(key));
  }
  if (ids_ != nullptr)
    for (HostTimeTable& result : results) result.ranges = ranges_by_id(subjects.runs, places, result.ranges);
  return results;
}

}  // namespace odec
