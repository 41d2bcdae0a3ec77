#include "compiler/integrate/events/tangent_jumps.h"

#include <algorithm>
#include <cmath>

namespace odec::integrate {
namespace {

std::vector<Expr> shift_symbols(const derive::Problem& problem) {
  std::vector<Expr> symbols(problem.saltation.shifts.size());
  std::ranges::transform(problem.saltation.shifts, symbols.begin(), &derive::Assignment::symbol);
  return symbols;
}

}  // namespace

TangentJumps::TangentJumps(Run& run)
    : run_(run),
      shifts_(run.environment.hold(shift_symbols(run.problem), run.options.real)),
      slopes_(run.environment.hold(run.problem.saltation.slopes, run.options.real)),
      shift_values_(run.environment, derive::values_of(run.problem.saltation.shifts),
                    {{run.problem.symbols(), run.problem.saltation.changes}}),
      before_(run, run.problem.saltation.before),
      after_(run, run.problem.saltation.after) {}

void TangentJumps::start() const {
  shifts_.fill(run_.number(0));
  slopes_.fill(run_.number(NAN));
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
  slopes_.fill(run_.number(NAN));
}

void TangentJumps::leave(const std::function<void()>& observe) const {
  after_.assign();
  observe();
  shifts_.fill(run_.number(0));
}

}  // namespace odec::integrate
