#include "compiler/integrate/observers/turning_points.h"

#include <cmath>

namespace odec::integrate {
namespace {

// The slope of a conserved quantity is all rounding noise, so the effort has to be bounded.
constexpr int max_bisections = 12;
constexpr double most_turns = 8;
// Between the end of a step and the start of the next.
constexpr double roundings_between_steps = 16;

}  // namespace

TurningPoints::TurningPoints(Run& run, Expr subject, CrossingFinder::Need need, int derivative)
    : run_(run),
      values_(run, {subject}, derivative, 5),
      slope_(run, subject, derivative + 1, max_bisections),
      need_(need) {}

Real TurningPoints::noise() const {
  return 8 * max(run_.to_working(run_.arguments[&SolveArguments::rtol]), epsilon(run_.config.real));
}

Real TurningPoints::uncertainty(const DenseOutput& dense) const {
  return fma(run_.to_working(run_.clock.rounding_at(dense.start)), estimate_reciprocal(dense.length),
             16 * CrossingFinder::turn_precision(run_.config.real));
}

void TurningPoints::visit(const DenseOutput& dense, Real from, Real to, const Shortcuts& shortcuts,
                          const std::function<void(const Point&)>& visitor) const {
  const std::optional<Real>& last_seen = shortcuts.last_seen;
  const DenseOutput own = values_.restrict(dense), slope = slope_.restrict(dense);
  const Real first = values_.at(own, from)[0];
  Var<Real> theta(from), turns_left(most_turns + values_.radians(own));
  Var<Bool> is_rising(slope_.at(slope, from) > 0), goes_on(boolean(run_.builder, true));
  Var<Bool> moves(last_seen ? abs(first - *last_seen) <=
                                  roundings_between_steps * epsilon(first.type()) * abs(first)
                            : boolean(run_.builder, false));
  while_(
      run_.builder, [&] { return goes_on.get(); },
      [&] {
        const Real here = theta;
        theta = select(moves, to, here);
        if_(moves && turns_left > 0, [&] {
          const RootFinder::Crossing turn = slope_.first_crossing(
              slope, here, to, is_rising, need_,
              shortcuts.needs_maxima ? *shortcuts.needs_maxima && is_rising : boolean(run_.builder, true));
          theta = turn.theta;
          is_rising = !is_rising;
          turns_left = select(turn.is_last, 0, turns_left - 1);
        });
        visitor({theta, values_.at(own, theta)[0]});
        moves = true;
        goes_on = theta < to;
      });
}

}  // namespace odec::integrate
