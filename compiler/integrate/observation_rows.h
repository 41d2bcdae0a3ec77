#pragma once

#include "compiler/integrate/time_table_view.h"

namespace odec::integrate {

// A place among a run's rows of abi::observation_table.
class ObservationRows {
 public:
  explicit ObservationRows(Run& run) : run_(run), row_(run.integer(0)), time_(run.time(0)) {}

  TimeTableView table() const {
    return {run_, abi::observation_table, first_cell + run_.problem.observations.cells.size()};
  }
  Int row() const { return row_; }
  void move_to(Int row) {
    row_ = row;
    time_ = table().time(row);
  }

  // Infinity after the last row.
  Real time() const { return time_; }
  Bool is_before_recording() const {
    return time_ < run_.clock.recording_start() - run_.clock.rounding_at(run_.clock.recording_start());
  }
  Int place_in_file() const { return to_int(Type::i32, table().cell(row_, 1)); }
  // The values of derive::Observations::cells.
  Vec cells() const {
    const TimeTableView rows = table();
    return generate(run_.builder, run_.config.real, run_.problem.observations.cells.size(),
                    [&](Int i) { return run_.to_working(rows.cell(row_, i + first_cell)); });
  }

 private:
  static constexpr int first_cell = 2;

  Run& run_;
  Var<Int> row_;
  Var<Real> time_;
};

}  // namespace odec::integrate
