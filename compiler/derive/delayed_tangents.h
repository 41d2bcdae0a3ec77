// Tangents have a past too. The tangent of x(s) is that of x at s, plus x'(s) times the change of s. Where x
// has a jump at s, that second term is an impulse, and the instant at which the jump arrives moves instead.
#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// Gives each of the primal problem's taps a tangent among the `seeds`.
void seed_taps(const Problem& primal, ExprMap<Expr>& seeds);
// Adds those tangents to the problem's taps, once the variables have seeds too.
void add_tangent_taps(Problem& problem, const Problem& primal, const ExprMap<Expr>& seeds);

// Whether a past value in the equations can jump at a time that the `moving` symbols change.
bool has_moving_arrivals(const Problem& primal, const ExprSet& moving);

struct ArrivalShift {
  Expr arrives;  // whether a jump does so now
  Expr shift;
};
// For one more direction, and each tracked lag. It adds the symbols that these need to Delays::arrivals.
std::vector<ArrivalShift> add_arrival_shifts(Problem& problem, const Problem& primal,
                                             const ExprMap<Expr>& rates, const ExprMap<Expr>& seeds);

}  // namespace odec::derive
