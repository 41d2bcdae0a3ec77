#include "compiler/integrate/events/saltation_update.h"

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

SaltationUpdate::SaltationUpdate(Run& run)
    : run_(run),
      shifts_(run.environment.bind_discrete(shift_symbols(run.problem), run.config.real)),
      slopes_(run.environment.bind_discrete(run.problem.saltation.slopes, run.config.real)),
      shift_values_(run.environment, derive::values_of(run.problem.saltation.shifts),
                    {{run.problem.symbols(), run.problem.saltation.changes}}),
      before_(run, run.problem.saltation.before),
      after_(run, run.problem.saltation.after) {}

void SaltationUpdate::start() const {
  shifts_.fill(run_.number(0));
  slopes_.fill(run_.number(NAN));
}

void SaltationUpdate::arrive(const DenseOutput& dense, Real theta) const {
  if (!run_.config.method.is_implicit()) return;
  const Vec by_theta = dense.derivative().at(theta);
  slopes_.set(slopes_.get().map([&](Int i) { return by_theta[i] / dense.length; }));
}

void SaltationUpdate::enter(const Vec& changes, const std::function<void()>& observe) const {
  shifts_.set(shift_values_(run_.t, {run_.y.get(), changes}));
  observe();
  before_.assign();
  slopes_.fill(run_.number(NAN));
}

void SaltationUpdate::leave(const std::function<void()>& observe) const {
  after_.assign();
  observe();
  shifts_.fill(run_.number(0));
}

}  // namespace odec::integrate
