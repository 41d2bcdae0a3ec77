#include "compiler/integrate/events/saltation_update.h"

#include <cmath>

namespace odec::integrate {

SaltationUpdate::SaltationUpdate(Run& run)
    : run_(run),
      shifts_(run.discrete(Discrete::shifts)),
      slopes_(run.discrete(Discrete::slopes)),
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
  shifts_.set(shift_values_(run_.t(), {run_.y.get(), changes}));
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
