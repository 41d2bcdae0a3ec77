// Puts each subject's records in order, as doses and observations at times that never decrease.
//
// A kernel reads an observation after all else that happens at its time. So where something follows an
// observation at one instant, the instant is split into stages a few roundings apart. They end at the instant
// itself, unless the recording begins there.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "compiler/support/errors.h"
#include "runtime/job/records.h"

namespace odec {
namespace {

using abi::regimen::Kind;

// As shares of the times at hand. A kernel takes times for the same if they agree to 2^-49 of them.
constexpr double same_instant = 0x1p-49, stage_spacing = 0x1p-46;

class SubjectTimeline {
 public:
  SubjectTimeline(const Records& records, const abi::Manifest& program, double begin)
      : records_(records), program_(program), dose_writer_(program), writer_(program), begin_(begin) {
    for (const Records::Covariate& covariate : records.covariates())
      if (covariate.changes) changing_.push_back(&covariate);
    for (const std::string& state : program.states.labels) places_.push_back(dose_writer_.place_of(state));
  }

  // Those of ObservationTables, and then that of the doses.
  std::vector<std::size_t> widths() const {
    std::vector<std::size_t> all = writer_.widths();
    all.push_back(dose_writer_.width());
    return all;
  }

  void append(RowsOfRun rows, std::span<HostTimeTable> out) {
    start(rows);
    for (std::int64_t i = 0; i < rows.size; ++i) add_row(rows[i]);
    const double last_instant = instant_;
    add_repeats_before(last_instant + 2 * same_instant * scale());
    const double last_time = last_instant + close_instant();
    add_repeats_before(INFINITY);
    close_instant();
    writer_.append(observations_, cells_, last_time, out);
    dose_writer_.append(doses_, covariates_, out.back().rows);
  }

 private:
  struct Repeat {
    Dose dose;  // the first one
    double interval;
    std::int64_t given, count;
  };

  void start(RowsOfRun rows) {
    doses_.clear();
    observations_.clear();
    cells_.clear();
    covariates_.clear();
    for (const Records::Covariate* covariate : changing_)
      covariates_.push_back(covariate->first_values[records_.rows().id_of(rows[0])]);
    const TableColumn& times = records_.rows()["t"];
    span_ = 0;
    for (std::int64_t i = 0; i < rows.size; ++i) span_ = std::max(span_, std::abs(times.numbers[rows[i]]));
    if (span_ == 0) span_ = 1;
    offset_ = 0;
    instant_ = written_ = -INFINITY;
    first_dose_ = first_observation_ = 0;
    stage_ = 0;
  }

  const Table& table() const { return records_.rows().table(); }
  double scale() const { return span_ + std::abs(offset_) + std::abs(begin_); }
  std::size_t present_covariates() const { return covariates_.size() - changing_.size(); }

  void add_row(std::int64_t row) {
    const Record record = records_[row];
    if (record.time < written_ && !record.resets)
      throw UserError(fmt::format("{}: the time {} comes after {}; only a reset (EVID 3 or 4) may go back",
                                  table().where(row), record.time, written_));
    offset_ += std::max(written_ - record.time, 0.0);
    written_ = record.time;
    const double time = record.time + offset_;
    add_repeats_before(time - same_instant * scale());
    if (record.resets || record.steady_state == 1) repeats_.clear();
    const bool has_new_covariates = read_covariates(row);
    move_to(time);
    if (record.resets) add({.kind = Kind::reset});
    if (record.doses) add_dose(record, time);
    if (has_new_covariates && !record.resets && !record.doses) add({.kind = Kind::covariates});
    if (!record.observes) return;
    observations_.push_back({staged_time(), record.time, cells_.size()});
    records_.append_data(row, writer_, cells_);
    cells_.resize(cells_.size() + program_.per_row.size(), NAN);
    has_observed_ = true;
  }

  // An empty cell keeps the value. Returns whether any has changed.
  bool read_covariates(std::int64_t row) {
    const std::size_t before = present_covariates();
    bool has_changed = false;
    for (std::size_t i = 0; i < changing_.size(); ++i) {
      const double old = covariates_[before + i], cell = changing_[i]->column->numbers[row];
      has_changed = covariates_.emplace_back(std::isnan(cell) ? old : cell) != old || has_changed;
    }
    if (!has_changed) covariates_.resize(before + changing_.size());
    return has_changed;
  }

  void add_dose(const Record& record, double time) {
    Dose dose{.time = time,
              .state = places_[record.state],
              .amount = record.amount,
              .duration = record.duration,
              .rate = record.rate};
    if (record.additional > 0)
      repeats_.emplace(time + record.interval, Repeat{dose, record.interval, 0, record.additional});
    if (record.steady_state != 0) {
      dose.kind = record.steady_state == 1 ? Kind::steady_state : Kind::superposed;
      // A constant infusion repeats over any interval.
      dose.interval = record.interval > 0 ? record.interval : span_;
    }
    add(dose);
  }

  // As in NONMEM, a dose from ADDL comes after the rows at its time.
  void add_repeats_before(double time) {
    while (!repeats_.empty() && repeats_.begin()->first < time) {
      auto next = repeats_.extract(repeats_.begin());
      Repeat& repeat = next.mapped();
      move_to(next.key());
      add(repeat.dose);
      if (++repeat.given == repeat.count) continue;
      next.key() = repeat.dose.time + static_cast<double>(repeat.given + 1) * repeat.interval;
      repeats_.insert(std::move(next));
    }
  }

  void add(Dose dose) {
    if (std::exchange(has_observed_, false)) ++stage_;
    dose.time = staged_time();
    dose.covariates = present_covariates();
    doses_.push_back(dose);
  }

  double staged_time() const { return instant_ + stage_ * stage_spacing * scale(); }

  void move_to(double time) {
    if (time <= instant_ + 2 * same_instant * scale()) return;
    close_instant();
    instant_ = time;
  }

  // Returns how much later than the instant its last stage is.
  double close_instant() {
    const double length = stage_ == 0 ? 0 : staged_time() - instant_;
    const double shift = instant_ - length > begin_ || instant_ < begin_ ? length : 0;
    for (; first_dose_ < doses_.size(); ++first_dose_) doses_[first_dose_].time -= shift;
    for (; first_observation_ < observations_.size(); ++first_observation_)
      observations_[first_observation_].time -= shift;
    stage_ = 0;
    has_observed_ = false;
    return length - shift;
  }

  const Records& records_;
  const abi::Manifest& program_;
  DoseWriter dose_writer_;
  ObservationWriter writer_;
  double begin_;
  std::vector<const Records::Covariate*> changing_;
  std::vector<int> places_;  // of the model's states among the dosed ones

  std::vector<Dose> doses_;
  std::vector<Observation> observations_;
  std::vector<double> cells_;
  std::vector<double> covariates_;         // each set of values that they have had
  std::multimap<double, Repeat> repeats_;  // by the time of the next dose
  double span_ = 0;                        // the largest of the subject's times
  double offset_ = 0;                      // by how much resets have turned the file's times back
  double written_ = 0;                     // the last row's time in the file

  double instant_ = 0;
  int stage_ = 0;
  bool has_observed_ = false;                           // in this stage
  std::size_t first_dose_ = 0, first_observation_ = 0;  // of this instant
};

}  // namespace

RecordTables record_tables(const Records& records, const abi::Manifest& program, const Subjects& subjects,
                           double begin) {
  SubjectTimeline timeline(records, program, begin);
  std::vector<HostTimeTable> tables = records.rows().by_run(
      subjects, timeline.widths(),
      [&](RowsOfRun rows, std::span<HostTimeTable> out) { timeline.append(rows, out); });
  return {std::move(tables[3]), {std::move(tables[0]), std::move(tables[1]), std::move(tables[2])}};
}

}  // namespace odec
