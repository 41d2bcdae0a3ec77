#include "compiler/numerics/search.h"

namespace odec::numerics {

void cover(Real from, Real to, Real radians, int halvings,
           const std::function<CellVerdict(const Cell&)>& visit) {
  constexpr double halvings_per_radian = 16, most_radians = 1e6, cells_without_credit = 8;
  const Real pace = min(radians, most_radians);
  const Real longest = 2 / max(pace, 2);
  Var<Real> left(from), width(min(to - from, longest)), credit(real_like(from, halvings));
  while_(
      from.builder(), [&] { return left < to; },
      [&] {
        const Real shortest = 4 * epsilon(from.type()) * left;
        const Real own =
            select(credit > 0, max(width, shortest), min(0.5 * longest, 1 / cells_without_credit));
        const Cell cell{left, min(left + own, to), credit <= 0 || own <= shortest};
        const CellVerdict verdict = visit(cell);
        const Bool moves_on = verdict.is_resolved || cell.is_final;
        const Real covered = cell.to - cell.from;
        left = select(moves_on, select(verdict.ends_search, to, cell.to), cell.from);
        width = select(moves_on, min(2 * own, longest), 0.5 * covered);
        credit = credit + select(moves_on, halvings_per_radian * pace * covered, -1);
      });
}

// The secant through the bracket's ends, with the Anderson-Björck rule against an end that stays put, and
// bisection whenever three rounds have not halved the bracket. Each round waits for the one before, so the
// chain from one sighting to the next is kept short.
Real find_crossing(Real before, Real past, Real resolution, double precision,
                   const std::function<Sighting(Real)>& look) {
  Builder& builder = before.builder();
  Var<Real> low(before), high(past), low_value(look(before).distance), high_value(look(past).distance);
  Var<Real> earlier_width(past - before), stride(real_like(before, 1));
  Var<Bool> was_past(boolean(builder, true));
  Var<Int> round(int32(builder, 0));
  const auto grain = [&] { return fma(precision, high, resolution); };
  while_(
      builder, [&] { return high - low > 2 * min(stride, 4) * grain(); },
      [&] {
        const Real width = high - low, margin = min(stride * grain(), 0.5 * width);
        const Real secant = fma(width, low_value / (low_value - high_value), low);
        const Real per_last = reciprocal(select(was_past, high_value, low_value));
        const Real least = low + margin, most = high - margin;
        const Real at_least = select(secant > least, secant, least);
        const Bool takes_stock = (round & 3) == 3;
        const Bool bisects = !is_finite(secant) || (takes_stock && 2 * width > earlier_width);
        const Real theta = select(bisects, fma(0.5, width, low), select(at_least < most, at_least, most));
        const auto [distance, is_past] = look(theta);

        const Real ratio = fma(-distance, per_last, 1);
        const Real damping = select(round > 0 && is_past == was_past, select(ratio > 0, ratio, 0.5), 1);
        // On a stretch where the function is exactly 0 the secant stays put. Ever longer strides leave it.
        const Bool is_flat = distance == 0 && (low_value == 0 || high_value == 0);
        stride = select(is_flat, 4 * stride, stride);
        low_value = select(is_past, damping * low_value, distance);
        high_value = select(is_past, distance, damping * high_value);
        low = select(is_past, low, theta);
        high = select(is_past, theta, high);
        earlier_width = select(takes_stock, high - low, earlier_width);
        was_past = is_past;
        round = round + 1;
      });
  return high;
}

}  // namespace odec::numerics
