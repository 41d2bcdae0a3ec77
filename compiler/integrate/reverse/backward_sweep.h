#pragma once

#include <deque>

#include "compiler/integrate/observers/windows.h"
#include "compiler/integrate/reverse/costate_solver.h"
#include "compiler/integrate/reverse/tape.h"
#include "compiler/integrate/steady/rest_test.h"
#include "compiler/integrate/steady/search.h"

namespace odec::integrate {

// The end of a run that is beyond reverse mode.
inline Status unless_forward_mode_can(const KernelConfig& config, Status failure) {
  return config.marks.contains(left_to_forward_mode) ? left_to_forward_mode : failure;
}

// Reads a run's tape from its end to its start, and gathers the gradient; see derive/adjoint.h.
class BackwardSweep {
 public:
  BackwardSweep(Run& forward, const Tape& tape);

  // It is recorded after all else; see Environment::load.
  void load(Int index);
  // Where the forward run is over and has written its results.
  // `search` has led it to rest, if it lasts that long.
  void start(Int status, const SteadySearch* search);
  Bool is_active() const { return is_active_; }
  // One entry of the tape.
  void read(Int entry);
  // Writes the gradient, and returns the run's status.
  Int finish();

 private:
  // An AdjointJump.
  struct Jump {
    const derive::AdjointJump& places;
    Formula values;
  };
  // A place among the rows of an operand's table.
  struct Rows {
    size_t operand;
    int table;
    size_t first_cell;
    Jump jump;
    Var<Int> row;
    Var<Real> time;  // -infinity before the first that counts
  };

  // A variable that tends to 0 is left a little off it. On a line of rest points, as after an epidemic, that
  // gives the costates a slow drift, which would change them wholly if it were followed.
  struct Rest {
    RestTest test;
    Formula change_of_rates;  // of the solution, the costates, and a change of the solution
    VecVar uncertainties;     // of the solution
  };

  Rest make_rest();
  Bool are_costates_at_rest(Real now) const;
  Jump make_jump(const derive::AdjointJump& places, const std::vector<Expr>& cells = {});
  void apply(const Jump& jump, Real time, const Vec& y, const Vec& cells = {});
  void load_entry(Int entry, const Tape::Times& times);
  void set_other(size_t place, Real value) const;
  void start_rows(Rows& rows) const;
  void move_to(Rows& rows, Int row) const;
  void take_row(Rows& rows, Real now);
  void go_back_through(const Tape::Times& times, Bool is_end);
  void end_if(Bool condition, Status status);

  Run& forward_;
  const Tape& tape_;
  const size_t degree_;
  const derive::Problem problem_;
  const derive::Adjoint& adjoint_;
  const KernelConfig config_;
  Run run_;
  CostateSolver solver_;
  std::optional<Rest> rest_;
  Jump end_, after_jump_, before_jump_, start_;
  std::deque<Jump> events_;
  std::deque<Rows> rows_;
  VecVar gradient_;
  Var<Real> by_time_;  // the last of the adjoint's costates
  Var<Int> steps_;     // of the solution, so far
  Var<Int> status_;
  Var<Bool> is_active_;
};

}  // namespace odec::integrate
