#include "compiler/integrate/events/tangent_jumps.h"

namespace odec::integrate {

TangentJumps::TangentJumps(Run& run, VecVar shifts)
    : run_(run),
      shifts_(shifts),
      shift_values_(run.environment, derive::values_of(run.problem.jumps.shifts),
                    {{run.problem.symbols(), run.problem.jumps.changes}}),
      before_(run, run.problem.jumps.before),
      after_(run, run.problem.jumps.after) {}

void TangentJumps::enter(const Vec& changes, const std::function<void()>& observe) const {
  shifts_.set(shift_values_(run_.t, {run_.y.get(), changes}));
  observe();
  before_.assign();
}

void TangentJumps::leave(const std::function<void()>& observe) const {
  after_.assign();
  observe();
  shifts_.set(shifts_.get().map([&](Int) { return run_.number(0); }));
}

}  // namespace odec::integrate
