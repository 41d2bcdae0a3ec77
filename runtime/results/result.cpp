#include "odec/result.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

#include "compiler/support/errors.h"
#include "compiler/support/spelling.h"
#include "runtime/options/message.h"
#include "runtime/results/arrays.h"

namespace odec {
namespace {

// Both in the order of abi::Status.
constexpr std::string_view statuses[] = {
    "ok",        "stopped",        "bad_input",       "not_finite", "step_too_small",
    "max_steps", "no_convergence", "too_many_events", "not_steady"};
constexpr std::string_view remedies[] = {
    "",
    "",
    "a given value is not finite, or a delay or a dose's lag is negative; check the tables, sweeps and --set",
    "the solution overflowed or left a function's domain; check the model, or try a smaller fixed --dt",
    "the solution may blow up; if it should not, try --precision f64, a looser --rtol or --method rodas5p",
    "raise --max-steps or loosen --rtol; if the model is stiff, use --method auto or rodas5p",
    "check the constraints and the first guesses of the unknowns, and with fixed steps try a smaller --dt",
    "events or switches never end; let bounces come to rest, or smooth a switch, as sign(v) to tanh(v/1e-6)",
    "the solution oscillates or keeps changing; look at it over a finite --duration, or raise --max-steps"};
static_assert(std::size(statuses) == static_cast<int>(abi::first_mark) &&
              std::size(remedies) == std::size(statuses));

std::int64_t index_of(const std::vector<std::string>& names, std::string_view name, std::string_view kind) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    throw UserError(fmt::format("the result has no {} `{}`{}", kind, name, did_you_mean(name, names)));
  return found - names.begin();
}

}  // namespace

std::int64_t Array::rows() const {
  std::int64_t count = present() ? 1 : 0;
  for (std::size_t axis = 0; axis + 1 < shape.size(); ++axis) count *= shape[axis];
  return count;
}

double Array::at(std::int64_t row, std::int64_t column) const {
  if (gpu || row < 0 || row >= rows() || column < 0 || column >= columns())
    throw std::out_of_range(fmt::format("the array has no element ({}, {}) in host memory", row, column));
  switch (type) {
    case Type::u8: return elements<std::uint8_t>(*this, row)[column];
    case Type::i32: return elements<std::int32_t>(*this, row)[column];
    case Type::i64: return static_cast<double>(elements<std::int64_t>(*this, row)[column]);
    case Type::f32: return elements<float>(*this, row)[column];
    case Type::f64: break;
  }
  return elements<double>(*this, row)[column];
}

std::span<const std::string_view> status_names() { return statuses; }

std::int64_t Result::subject_of(std::int64_t run) const {
  if (ids.empty()) throw UserError("the result has no ids");
  return (run_numbers.present() ? static_cast<std::int64_t>(run_numbers.at(0, run)) : run) /
         (runs / std::ssize(ids));
}

std::string_view Result::status_of(std::int64_t run) const {
  const auto code = static_cast<std::size_t>(status.at(0, run));
  ensure(code < std::size(statuses), "a run has no status");
  return statuses[code];
}

double Result::final_value(std::string_view name, std::int64_t run) const {
  return final.at(index_of(names.final, name, "final value"), run);
}

double Result::series_value(std::string_view name, std::int64_t row, std::int64_t run) const {
  return series.at(row * std::ssize(names.series) + index_of(names.series, name, "series"), run);
}

double Result::summary_value(std::string_view name, std::int64_t run, std::int64_t window) const {
  return summaries.at(window * std::ssize(names.summaries) + index_of(names.summaries, name, "summary"), run);
}

double Result::predicted_value(std::string_view name, std::int64_t row, std::int64_t run) const {
  const std::int64_t saved = index_of(names.predictions, name, "prediction");
  const auto rows_of = [&](std::int64_t of) {
    return static_cast<std::int64_t>(observed_rows.at(of, 1) - observed_rows.at(of, 0));
  };
  if (row < 0 || row >= rows_of(run))
    throw std::out_of_range(fmt::format("run {} has no observation {}", run, row));
  for (std::int64_t earlier = 0; earlier < run; ++earlier) row += rows_of(earlier);
  return predictions.at(saved, row);
}

std::string describe_failures(const Result& result, Spelling spelling) {
  const Failures& failures = result.failures;
  if (failures.count == 0) return "";
  std::vector<std::string> counts, values;
  std::string advice;
  for (std::size_t code = 0; code < failures.by_status.size(); ++code) {
    if (failures.by_status[code] == 0) continue;
    counts.push_back(fmt::format("{} {}", failures.by_status[code], statuses[code]));
    advice +=
        fmt::format("\n  {}: {}", statuses[code],
                    spelling == Spelling::flags ? std::string(remedies[code]) : as_keywords(remedies[code]));
  }
  constexpr std::size_t values_shown = 8;
  for (std::size_t i = 0; i < std::min(failures.first_values.size(), values_shown); ++i)
    values.push_back(fmt::format("{} = {}", result.names.varied[i], failures.first_values[i]));
  if (failures.first_values.size() > values_shown) values.emplace_back("…");
  return fmt::format("{} of {} runs failed: {}\n  the first is run {}{}, with {} at t = {:.9g}{}",
                     failures.count, result.runs, fmt::join(counts, ", "), failures.first_run,
                     values.empty() ? "" : fmt::format(" ({})", fmt::join(values, ", ")),
                     statuses[failures.first_status], failures.first_time, advice);
}

std::string describe_progress(const Progress& progress) {
  constexpr int width = 24;
  const auto done = static_cast<double>(progress.done), total = static_cast<double>(progress.total);
  const double share = total > 0 ? done / total : 0, rate = done / progress.seconds;
  const auto left = static_cast<std::int64_t>(done > 0 ? (total - done) / rate : 0);
  return fmt::format("[{:<{}}] {:3.0f}%  {:.3g} runs/s  {} failed  {} left",
                     std::string(static_cast<int>(share * width), '#'), width, 100 * share, rate,
                     progress.failed,
                     done > 0 ? fmt::format("{}:{:02}:{:02}", left / 3600, left / 60 % 60, left % 60) : "?");
}

}  // namespace odec
