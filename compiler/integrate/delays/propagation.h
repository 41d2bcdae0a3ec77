#pragma once

#include "compiler/integrate/delays/past_reader.h"

namespace odec::integrate {

// The discontinuities that delays propagate (Bellen and Zennaro, Numerical Methods for Delay Differential
// Equations, 2003). Whatever interrupts a run, such as its start, is a discontinuity of generation 0. When a
// lag passes one, the next generation begins, which is smoother by one order. They are tracked for as many
// generations as the method's order needs, and fewer where many lags would multiply them.
//
// As a step holds a switch, it holds each lag to the *piece* of the past between two discontinuities.
class Propagation {
 public:
  Propagation(Run& run, PastReader& past);

  void start();
  // The rest is for one reinitialisation, in this order.
  void enter();
  // Moves the lags to the pieces in which their times now lie.
  void update_pieces();
  void note_source(Bool condition);
  void note_consistent() const;
  // Returns when the next discontinuity arrives through a constant delay. `next_source` is when the next one
  // is due for any other reason.
  Real leave(Real next_source);
  // After any later change of the variables.
  void note_present() const { history_.draft_present(); }

 private:
  struct Passing {
    Int move;    // to the next piece, to the one before, or none
    Int number;  // of the discontinuity in between
  };
  struct LagTimes {
    LocalArray<Real> times;
    LocalArray<Real> slacks;
  };
  LagTimes lag_times() const;
  void for_each_lag(const std::function<void(Int)>& visit) const;
  Passing passing(const LagTimes& now, Int lag) const;
  Real time_of(Int discontinuity) const;
  void find_arriving_jumps() const;
  void add_discontinuity();

  Run& run_;
  PastReader& past_;
  History& history_;
  const derive::Delays& delays_;
  int generations_;
  std::optional<Formula> slacks_;
  LocalArray<Int> pieces_;  // the number of the discontinuity at which each begins
  VecVar entered_with_;     // the channels' values
  Var<Int> count_;          // of discontinuities
  Var<Int> generation_;     // of the present instant
  Var<Bool> is_start_;
  Var<Real> next_source_;
};

}  // namespace odec::integrate
