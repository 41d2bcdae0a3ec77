#include "compiler/integrate/observers/turning_points.h"

#include <cmath>

namespace odec::integrate {
namespace {

// The slope of a conserved quantity is all rounding noise, so the effort has to be bounded.
constexpr int max_bisections = 12;
constexpr double most_turns = 8;

// The value is flat there, so half the digits of the place give all of its own; but the time is a result too.
double precision(const DenseOutput& dense) { return dense.length.type() == Type::f32 ? 1e-6 : 1e-10; }

}  // namespace

TurningPoints::TurningPoints(Run& run, Expr subject, int derivative)
    : run_(run),
      values_(run, {subject}, derivative, 5),
      slope_(run, {subject}, derivative + 1, 0, max_bisections) {}

Real TurningPoints::noise() const {
  return 8 * max(run_.to_working(run_.arguments[&SolveArguments::rtol]), epsilon(run_.config.real));
}

Real TurningPoints::uncertainty(const DenseOutput& dense) const {
  return fma(run_.to_working(run_.clock.rounding_at(dense.start)), estimate_reciprocal(dense.length),
             16 * precision(dense));
}

void TurningPoints::visit(const DenseOutput& dense, Real from, Real to,
                          const std::function<void(const Point&)>& visitor) const {
  const DenseOutput own = values_.restrict(dense);

  Var<Real> theta(from), turns_left(most_turns + values_.radians(own));
  Var<Bool> goes_on(boolean(run_.builder, true));
  while_(
      run_.builder, [&] { return goes_on.get(); },
      [&] {
        const Real here = theta;
        visitor({here, values_.at(own, here)[0]});
        goes_on = here < to;
        theta = to;
        if_(goes_on && turns_left > 0, [&] {
          const RootFinder::Crossing turn =
              slope_.first_crossing(own, here, to, slope_.modes_at(own, here), precision(own));
          theta = turn.theta;
          turns_left = select(turn.is_last, 0, turns_left - 1);
        });
      });
}

}  // namespace odec::integrate
