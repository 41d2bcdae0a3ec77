#include "compiler/integrate/events/tangent_jumps.h"

#include <algorithm>
#include <cmath>

namespace odec::integrate {

namespace {

std::vector<Expr> shift_symbols(const derive::Problem& problem) {
  std::vector<Expr> symbols(problem.jumps.shifts.size());
  std::ranges::transform(problem.jumps.shifts, symbols.begin(), &derive::Assignment::symbol);
  return symbols;
}

}  // namespace

TangentJumps::TangentJumps(Run& run)
    : run_(run),
      shifts_(run.environment.hold(shift_symbols(run.problem), run.options.real)),
      slopes_(run.environment.hold(run.problem.jumps.slopes, run.options.real)),
      shift_values_(run.environment, derive::values_of(run.problem.jumps.shifts),
                    {{run.problem.symbols(), run.problem.jumps.changes}}),
      before_(run, run.problem.jumps.before),
      after_(run, run.problem.jumps.after) {}

void TangentJumps::fill(const VecVar& symbols, double value) const {
  symbols.set(symbols.get().map([&](Int) { return run_.number(value); }));
}

void TangentJumps::start() const {
  fill(shifts_, 0);
  fill(slopes_, NAN);
}

void TangentJumps::arrive(const Arc& arc, Real theta) const {
  if (!run_.options.method.is_implicit()) return;
  const Vec by_theta = arc.derivative().at(theta);
  slopes_.set(slopes_.get().map([&](Int i) { return by_theta[i] / arc.length; }));
}

void TangentJumps::enter(const Vec& changes, const std::function<void()>& observe) const {
  shifts_.set(shift_values_(run_.t, {run_.y.get(), changes}));
  observe();
  before_.assign();
  fill(slopes_, NAN);
}

void TangentJumps::leave(const std::function<void()>& observe) const {
  after_.assign();
  observe();
  fill(shifts_, 0);
}

}  // namespace odec::integrate
