#pragma once

#include "compiler/derive/problem.h"
#include "compiler/numerics/formula.h"
#include "runtime/abi/kernel.h"

namespace odec::integrate {

using namespace numerics;

// A number as the sum of two f32, of which the second is below the first's last digit: 48 bits in all.
struct F32Pair {
  Real high;
  Real low;

  static F32Pair of(Real f64);
  Real sum() const { return to_f64(high) + to_f64(low); }
  // Kahan's compensated summation, which errs by a rounding of the term rather than of the sum.
  F32Pair plus(Real term) const;
};

// A run's time, as the instant of its last restart plus the time that has elapsed since. Steps add to the
// second part alone. So they lose no digits to a late start, and after a late dose they can be far shorter
// than the spacing of the numbers there. All times are f64 in either precision.
//
// Most GPUs take 64 times as long over an f64, so an f32 clock that never restarts is *paired*: it keeps the
// elapsed time as an F32Pair. The f64 times are then computed only where something reads them.
//
// It also has the three resolutions by which times are compared.
class Clock {
 public:
  // Unless it `restarts`, the origin is always the run's start, and needs no variable.
  Clock(Environment& environment, const model::Schedule& schedule, bool restarts);

  Real start() const { return constant(schedule_.start); }
  Real recording_start() const { return constant(recording_start_); }
  Real duration() const { return constant(schedule_.duration); }
  Real end() const { return open_end_ ? open_end_->get() : constant(end_); }
  // At the top of the kernel: from here on the end is not the schedule's, but where it is moved to.
  void open_end() { open_end_.emplace(environment_.f64_number(0)); }
  void move_end(Real time) { *open_end_ = time; }

  Real origin() const { return origin_ ? origin_->get() : start(); }
  Real elapsed() const { return is_paired() ? pair().sum() : elapsed_; }
  Real rough_elapsed() const { return is_paired() ? high_ : to_real(environment_.real_type(), elapsed()); }
  Real now() const { return origin() + elapsed(); }
  // What `elapsed` will be at the run's end.
  Real elapsed_at_end() const {
    return origin_ || open_end_ ? end() - origin() : constant(end_ - schedule_.start);
  }
  // The least f64 that is later than the origin plus `elapsed`.
  Real first_time_after(Real elapsed) const;

  bool is_paired() const { return !origin_ && !open_end_ && environment_.real_type() == Type::f32; }
  F32Pair pair() const { return {high_, low_}; }

  // A step is given by its `length` and by the `elapsed` time at its end; a clock reads one of them. A paired
  // clock's only limit is the run's end.
  Real length_until(Real elapsed) const;
  Real elapsed_after(Real length) const;
  Bool is_moved_by(Real length, Real elapsed) const;
  void advance(Real length, Real elapsed, Bool lands);
  Bool is_at_end() const;

  void reset(Real time);
  void set_elapsed(Real elapsed);
  // Where `condition` holds, the time is exactly `time`. Only a clock that restarts can do that.
  void pin_if(Bool condition, Real time);
  // Moves the origin to the present, and keeps what that rounds away.
  void restart();

  // Two computations of one instant, such as 0.3 and 3*0.1, differ by no more than this.
  Real rounding_at(Real time) const { return derive::time_rounding * (abs(time) + abs(start())); }
  // What shortens steps in order to look more closely gives up below this length: about 500 roundings, but
  // not more for a late start.
  Real finest_step() const { return fma(0x1p-40, now() - start(), rounding_at(now())); }
  // A run that is over still has a sample for a time this much later. The runtime counts its rows likewise.
  Real output_slack() const { return 2 * abi::time_slack * (abs(now()) + abs(start()) + duration()); }

 private:
  Real constant(Expr time) const { return environment_.constant(time, Type::f64); }

  Environment& environment_;
  const model::Schedule& schedule_;
  Expr recording_start_;
  Expr end_;
  std::optional<Var<Real>> origin_;
  std::optional<Var<Real>> open_end_;
  Var<Real> elapsed_;
  Var<Real> high_, low_;          // in its place, if the clock is paired
  Var<Real> end_high_, end_low_;  // of `elapsed_at_end`
};

}  // namespace odec::integrate
