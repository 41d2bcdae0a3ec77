#include "runtime/job/doses.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "compiler/support/errors.h"
#include "compiler/support/spelling.h"
#include "runtime/tables/headings.h"

namespace odec {
namespace {

constexpr std::size_t plain_width = 4;

template <class Row>
void sort_by_time(std::span<Row> rows) {
  if (!std::ranges::is_sorted(rows, {}, &Row::time)) std::ranges::stable_sort(rows, {}, &Row::time);
}

}  // namespace

DoseWriter::DoseWriter(const abi::Manifest& program)
    : program_(program), rates_(program.dosed.size()), running_(program.dosed.size()) {}

std::size_t DoseWriter::width() const {
  return program_.has_regimen ? abi::regimen::first_covariate + program_.covariates.size() : plain_width;
}

int DoseWriter::place_of(const std::string& state) const {
  return static_cast<int>(std::ranges::find(program_.dosed, state) - program_.dosed.begin());
}

void DoseWriter::append(std::span<Dose> doses, std::span<const double> covariates, std::vector<double>& out) {
  if (!program_.has_regimen) return append_changes(doses, out);
  sort_by_time(doses);
  for (const Dose& dose : doses) {
    out.insert(out.end(), {dose.time, static_cast<double>(dose.kind), dose.interval,
                           static_cast<double>(dose.state), dose.amount, dose.duration, dose.rate});
    out.append_range(covariates.subspan(dose.covariates, program_.covariates.size()));
  }
}

void DoseWriter::append_changes(std::span<const Dose> doses, std::vector<double>& out) {
  changes_.clear();
  for (const Dose& dose : doses) {
    const double duration = dose.rate > 0 ? dose.amount / dose.rate : dose.duration;
    if (const double end = dose.time + duration; end > dose.time)
      changes_.insert(changes_.end(), {{dose.time, 0, dose.amount / duration, dose.state, 1},
                                       {end, 0, -dose.amount / duration, dose.state, -1}});
    else
      changes_.push_back({dose.time, dose.amount, 0, dose.state, 0});
  }
  sort_by_time(std::span(changes_));
  for (const Change& change : changes_) {
    // Rounding must leave no trickle once the last infusion is over, in this run or the next.
    double& rate = rates_[change.state];
    rate = (running_[change.state] += change.infusions) == 0 ? 0 : rate + change.rate;
    for (const double cell : {change.time, static_cast<double>(change.state), change.bolus, rate})
      out.push_back(cell);
  }
}

RunTable read_doses(InputFiles& files, const TableSource& source) {
  return {files, "doses", source, {"t", "state", "amount", "duration"}, [](std::string_view name) {
            return name == "state"      ? CellKind::text
                   : name == "duration" ? CellKind::number_or_empty
                                        : CellKind::number;
          }};
}

std::vector<std::string> dosed_states(const RunTable& doses, const abi::Manifest& model) {
  const std::vector<std::string>& states = model.states.labels;
  const TableColumn& column = doses["state"];
  std::vector<std::string> meanings;
  for (const std::string& typed : column.labels) {
    const auto label = static_cast<double>(meanings.size());
    if (!std::ranges::contains(states, meanings.emplace_back(name_for_heading(typed, states))))
      throw UserError(
          fmt::format("{}: the model has no state `{}`{}",
                      doses.table().where(std::ranges::find(column.numbers, label) - column.numbers.begin()),
                      typed, did_you_mean(typed, states)));
  }
  return meanings;
}

HostTimeTable dose_table(const RunTable& doses, const abi::Manifest& program, const Subjects& subjects) {
  const Table& table = doses.table();
  const TableColumn &times = doses["t"], &amounts = doses["amount"], &targets = doses["state"],
                    *durations = doses.find("duration");
  DoseWriter writer(program);
  std::vector<Dose> by_label;
  for (const std::string& state : dosed_states(doses, program))
    by_label.push_back({.state = writer.place_of(state),
                        .rate = std::ranges::contains(program.infused, state) ? rate_by_rule : 0});
  const std::size_t most_rows = table.rows * (durations != nullptr && !program.has_regimen ? 2 : 1);
  std::vector<Dose> own;
  return doses.by_run(subjects, most_rows, writer.width(), [&](RowsOfRun rows, std::vector<double>& out) {
    own.clear();
    for (std::int64_t i = 0; i < rows.size; ++i) {
      const std::int64_t row = rows[i];
      Dose& dose = own.emplace_back(by_label[static_cast<std::size_t>(targets.numbers[row])]);
      dose.time = finite_cell(table, times, row);
      dose.amount = finite_cell(table, amounts, row);
      if (durations == nullptr || std::isnan(durations->numbers[row])) continue;
      dose.duration = durations->numbers[row];
      dose.rate = 0;
      if (dose.duration < 0 || std::isinf(dose.duration))
        throw UserError(fmt::format("{}: the duration must be finite and not negative", table.where(row)));
    }
    writer.append(own, {}, out);
  });
}

}  // namespace odec
