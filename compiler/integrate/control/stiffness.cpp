#include "compiler/integrate/control/stiffness.h"

#include "compiler/numerics/random.h"

namespace odec::integrate {
namespace {

// Reviews come after 16, 64, 256 and 1,024 attempts, and from then on whenever these have grown by a quarter.
constexpr int first_review = 16, young = 1024;
// An implicit method has to start over, and its steps cost more. With fewer than this ahead it cannot win;
// that is at an rtol of 1e-6, and grows as the implicit method's own steps do.
constexpr double steps_worth_saving = 3000;
// Early on, a short transient makes any run look slow: the bar is this, over the attempts so far.
constexpr double early_bar = 2e5;
// With this many ahead, one look is enough.
constexpr double hopeless = 1e7;
// A stiff layer that is thinner than the tolerance, as of tanh(x/1e-9), shows only in the rejections. So do
// other troubles, and it takes this many steps ahead to try an implicit method on that evidence alone.
constexpr double very_many_steps = 5e4;
// A hopeless run whose steps have become this many times shorter than their average is stuck, whatever the
// cause.
constexpr double collapse = 1e3;

// The test of Hairer and Wanner (IV.2): h·|λ| is near the bound of stability, while the solution hardly
// changes.
constexpr double unstable_share = 0.7, slow_change = 0.1;
// At a tight tolerance, a fast decay limits the step well before it makes it unstable. λ is then nearly real
// and negative, and the solution changes far more slowly than that mode would.
constexpr double decaying_alignment = -0.7, limiting_share = 0.1, change_per_reach = 0.02;
constexpr int power_iterations = 8;

}  // namespace

StiffnessTest::StiffnessTest(Run& run, const RightHandSide& rhs, const Tolerance& tolerance)
    : run_(run),
      tolerance_(tolerance),
      f_and_product_(rhs.followed_by_product()),
      next_review_(run.integer(0)),
      reviewed_attempts_(run.integer(0)),
      reviewed_time_(run.time(0)),
      steps_ahead_(run.number(0)),
      looked_stiff_(boolean(run.builder, false)) {}

void StiffnessTest::start() {
  next_review_ = min(run_.count(&SolveArguments::max_steps), first_review);
  reviewed_attempts_ = 0;
  reviewed_time_ = run_.clock.origin();
  looked_stiff_ = false;
}

Bool StiffnessTest::review(Int attempts) {
  const Int budget = run_.count(&SolveArguments::max_steps);
  const auto as_real = [&](Int count) { return to_real(run_.config.real, count); };
  const Real intervals_ahead = run_.to_working(run_.clock.end() - run_.t()) *
                               estimate_reciprocal(run_.to_working(run_.t() - reviewed_time_));
  steps_ahead_ = intervals_ahead * as_real(attempts - reviewed_attempts_);
  reviewed_attempts_ = attempts;
  reviewed_time_ = run_.t();
  next_review_ =
      attempts + min(budget - attempts, select(attempts < young, 3 * attempts, max(attempts >> 2, young)));

  const Real strictness = run_.to_working(estimate_exp2(-0.2 * estimate_log2(1e6 * tolerance_.rtol())));
  const Real bar =
      max(steps_worth_saving * max(strictness, 1), early_bar * estimate_reciprocal(as_real(attempts)));
  const Bool is_slow = steps_ahead_ > max(bar, as_real(attempts)) || attempts >= budget;
  looked_stiff_ = looked_stiff_ && is_slow;
  return is_slow;
}

Bool StiffnessTest::examine(Int attempts, Int steps, Real h) {
  const Vec y = run_.y.get();
  // The power method, from a vector with no pattern.
  const VecVar direction(y.map([&](Int i) { return patternless(y.type(), i); }));
  Var<Real> growth(run_.number(0)), earlier_growth(run_.number(0)), alignment(run_.number(0)),
      change(run_.number(0));
  for_(run_.builder, power_iterations, [&](Int) {
    const Vec v = direction.get(), both = f_and_product_(run_.t(), {y, v});
    const Vec f = both.slice(0, y.size()), product = both.slice(y.size(), y.size());
    earlier_growth = growth;
    growth = h * largest_magnitude(product);
    const Real scale = h * estimate_reciprocal(growth);
    const Vec next = product.map([&](Int i) { return scale * product[i]; });
    alignment = dot(v, next) * estimate_reciprocal(dot(v, v));
    change = h * tolerance_.rtol() * sqrt(mean_square(f, tolerance_.weights(y, y)));
    direction.set(next);
  });

  // `reach` is h times the largest eigenvalue, and `change` the solution's relative change in a step.
  const Real reach = sqrt(growth * earlier_growth);
  const double bound = run_.config.method.stability;
  const Bool zigzags = attempts >= young && attempts - steps > attempts / 3 && steps_ahead_ > very_many_steps;
  const Real elapsed = run_.to_working(run_.t() - run_.clock.start());
  const Bool is_stuck =
      attempts >= young && steps_ahead_ > hopeless && collapse * h * to_real(h.type(), attempts) < elapsed;
  const Bool looks_stiff =
      zigzags || is_stuck || (reach > unstable_share * bound && change < slow_change) ||
      (alignment < decaying_alignment && reach > limiting_share * bound && change < change_per_reach * reach);

  const Int budget = run_.count(&SolveArguments::max_steps);
  const Bool is_urgent = steps_ahead_ > hopeless || attempts >= budget;
  const Bool is_stiff = looks_stiff && (looked_stiff_ || is_urgent);
  looked_stiff_ = looks_stiff;
  next_review_ =
      select(looks_stiff, attempts + min(budget - attempts, max(attempts >> 2, first_review)), next_review_);
  return is_stiff;
}

}  // namespace odec::integrate
