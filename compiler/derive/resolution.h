// Whether a step resolves the right-hand side and the summaries' subjects.
//
// An error estimate knows only what the stages saw, so a step can cross a narrow pulse, a pair of edges or a
// thin wall unawares. However such a feature is spelt, it comes from a primitive whose argument moves far
// within the step, compared with the scale on which that primitive varies. So each argument u, with its value
// at the step's middle and a radius r that it stays within, must satisfy
//
//   exponential or saturating function   r <= 4 + (|u| - r)/16, or it is flat throughout
//   pole at u = 0                        r <= 0.94 |u|
//   u^p with p > 8                       r sqrt(p) <= |u| + 1
//
// A root of a sum of squares, as in hypot(x, 1e-3), has a rounded corner where the sum nearly vanishes, and
// counts as a pole there. The limits grow with the distance, so steps close in on a feature geometrically.
// Kinks and jumps are switches, and need no test.
#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// Formulas of the time and the variables at the step's middle. With s from -1 to 1 over the step, each
// variable is taken to follow y + s*half_change - s²*bow.
struct ResolutionTest {
  std::vector<Expr> half_changes;
  std::vector<Expr> bows;
  Expr half_length;

  // A cheap, sufficient test: the step is resolved if none of these and of `steep_excesses` is positive.
  std::vector<Expr> excesses;
  // The test itself: each radius as a share of its limit.
  std::vector<Expr> shares;

  // A few exponents that are far steeper than the others of their variable, or are whole formulas, may fail
  // the cheap test in most steps. Where only they do, their own shares are enough.
  std::vector<Expr> steep_excesses;
  std::vector<Expr> steep_shares;
};

// `epsilon` is that of the precision. There are no formulas for polynomials of low degree.
ResolutionTest derive_resolution_test(const Problem& problem, double epsilon);

}  // namespace odec::derive
