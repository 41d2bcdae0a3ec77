#include "compiler/numerics/subdivide.h"

namespace odec::numerics {

void subdivide(Real from, Real to, Real radians, int max_bisections,
               const std::function<SubintervalVerdict(const Subinterval&)>& visit) {
  // Each turn of an oscillation brings features of its own, and so more budget.
  constexpr double bisections_per_radian = 16;
  // A faster oscillation within one step is taken for noise, so that the loop ends.
  constexpr double most_radians = 1e6;
  // Once the budget is spent, what is left is covered in even pieces.
  constexpr double pieces_without_budget = 8;
  const Real frequency = min(radians, most_radians);
  const Real longest = 2 / max(frequency, 2);
  Var<Real> left(from), width(min(to - from, longest)), budget(real_like(from, max_bisections));
  while_(
      from.builder(), [&] { return left < to; },
      [&] {
        const Real shortest = 4 * epsilon(from.type()) * left;
        const Real own =
            select(budget > 0, max(width, shortest), min(0.5 * longest, 1 / pieces_without_budget));
        const Subinterval piece{left, min(left + own, to), budget <= 0 || own <= shortest};
        const SubintervalVerdict verdict = visit(piece);
        const Bool moves_on = verdict.is_resolved || piece.is_final;
        const Real covered = piece.to - piece.from;
        left = select(moves_on, select(verdict.ends_search, to, piece.to), piece.from);
        width = select(moves_on, min(2 * own, longest), 0.5 * covered);
        budget = budget + select(moves_on, bisections_per_radian * frequency * covered, -1);
      });
}

}  // namespace odec::numerics
