#pragma once

#include "compiler/integrate/control/tolerance.h"
#include "compiler/integrate/time_table_view.h"

namespace odec::integrate {

// Follows a table of doses in the form of abi::regimen.
//
// Lags and fractions make the order of the doses' starts and ends a matter of each run's parameters. So each
// restart looks at all rows that have been reached and are not yet over, which are seldom more than two.
//
// For a steady state at the time T with the interval τ, the run goes from T - τ to T again and again, until
// its variables at T repeat. Its row stands for doses at T + kτ for all k ≤ 0, so that lags and infusions may
// be longer than τ.
class RegimenTable {
 public:
  explicit RegimenTable(Run& run);

  void start();
  // First at each restart: takes up the rows that are due, and finds what the doses do now and when next. It
  // may set the variables and the clock.
  void arrive(const Tolerance& tolerance);
  // Whether it did, so that switches have changed without a crossing.
  Bool has_jumped() const { return has_jumped_; }
  // Whether the run is approaching a steady state, which no output is to see.
  Bool is_cycling() const { return steady_ ? steady_->cycles >= 0 : boolean(run_.builder, false); }
  // The status that the rows end the run with, or `otherwise`.
  Int ending(Int otherwise) const { return select(ending_ < 0, otherwise, ending_); }

  Bool is_dose_due() const { return is_due_; }
  void give_doses();
  Real next_time() const { return next_time_; }

 private:
  struct SteadyState {
    VecVar before;    // the variables when the row was reached
    VecVar checked;   // and at the last test of convergence
    Var<Int> cycles;  // -1 unless it is cycling
    Var<Int> next_check;
    Var<Real> given_until;  // of the earlier rows, which wait meanwhile
  };

  TimeTableView table() const;
  Bool is_due(Real time) const { return time <= run_.t() + run_.clock.rounding_at(run_.t()); }
  void take_row(const TimeTableView& rows);
  void end_cycle(const TimeTableView& rows, const Tolerance& tolerance);
  void jump_to(const TimeTableView& rows, Bool is_cycle_start);
  void find_doses(const TimeTableView& rows);
  // Returns whether the row's doses are over.
  Bool add_doses_of(const TimeTableView& rows, Int row);
  void note_shifts(const Vec& effects, Bool has_started, Bool has_ended);

  Run& run_;
  const derive::Regimen& regimen_;
  size_t amounts_;  // of the dosed states and of their tangents
  Formula effects_;
  std::optional<Formula> initial_values_;
  std::optional<SteadyState> steady_;
  VecVar boluses_;         // that are due
  VecVar rates_;           // from now on
  Var<Int> row_;           // the first that has not been taken up
  Var<Int> open_;          // the first whose doses may not be over
  Var<Int> fresh_;         // the first that has given no dose yet
  Var<Real> given_until_;  // of the rows before that
  Var<Real> next_time_;
  Var<Bool> is_due_;
  Var<Bool> has_jumped_;
  Var<Int> ending_;  // a Status, or -1
};

}  // namespace odec::integrate
