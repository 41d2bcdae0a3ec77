#pragma once

#include <cmath>

#include "compiler/integrate/run.h"

namespace odec::integrate {

// Tells when the difference of an equality's sides meets 0, where that difference can jump. It does so by
// flowing through 0, or by being 0 at an end of a jump, as x % 2 is at each even x. A jump across 0 is no
// meeting.
class JumpingEquality {
 public:
  JumpingEquality(Run& run, Expr difference)
      : run_(run),
        // It must round as the switches on its sign do.
        difference_(
            run.environment, std::array{difference},
            {.arguments = {run.problem.symbols()}, .calls = 2, .rounding = symbolic::Rounding::as_written}),
        before_(run.number(0)),
        last_met_(run.time(0)) {}

  void start() { last_met_ = -INFINITY; }
  void read_before_switching() { before_ = difference(); }

  // The signs are those of the difference's modes, at the last reading and now, and `has_flowed` is as for
  // Events::read_levels.
  Bool is_met(Real last_sign, Real sign, Bool has_flowed) {
    const Real now = difference();
    const Bool has_passed = select(now == before_, sign != last_sign, to_f64(before_) * last_sign <= 0);
    // The step ends a little past the jump, but far less than half the digits.
    const Bool touches = min(abs(before_), abs(now)) <= std::sqrt(epsilon(now.type())) * abs(now - before_);
    // Rounding can set the jump and the passing a moment apart.
    const Real moment =
        fma(16 * epsilon(now.type()), run_.t() - run_.clock.start(), run_.clock.finest_step());
    const Bool is_new = run_.t() - last_met_ > moment;
    const Bool is_met =
        abs(last_sign) == 1 && (sign == 0 || (has_flowed && (has_passed || touches))) && is_new;
    last_met_ = select(is_met, run_.t(), last_met_);
    return is_met;
  }

 private:
  Real difference() const { return difference_(run_.t(), run_.y.get())[0]; }

  Run& run_;
  Formula difference_;
  Var<Real> before_;
  Var<Real> last_met_;
};

}  // namespace odec::integrate
