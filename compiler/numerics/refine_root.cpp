#include "compiler/numerics/refine_root.h"

namespace odec::numerics {

// Every fourth iteration bisects, unless the three before have halved the bracket. Each iteration waits for
// the one before, so the chain of operations from one sample to the next is kept short.
Real refine_root(Real before, Real past, Real resolution, double precision,
                 const std::function<RootSample(Real)>& sample) {
  Builder& builder = before.builder();
  Var<Real> low(before), high(past), low_value(sample(before).distance), high_value(sample(past).distance);
  Var<Real> earlier_width(past - before), stride(real_like(before, 1));
  Var<Bool> was_past(boolean(builder, true));
  Var<Int> iteration(int32(builder, 0));
  const auto tolerance = [&] { return fma(precision, high, resolution); };
  while_(
      builder, [&] { return high - low > 2 * min(stride, 4) * tolerance(); },
      [&] {
        const Real width = high - low, margin = min(stride * tolerance(), 0.5 * width);
        const Real secant = fma(width, low_value / (low_value - high_value), low);
        const Real per_last = reciprocal(select(was_past, high_value, low_value));
        const Real least = low + margin, most = high - margin;
        const Real at_least = select(secant > least, secant, least);
        const Bool checks_progress = (iteration & 3) == 3;
        const Bool bisects = !is_finite(secant) || (checks_progress && 2 * width > earlier_width);
        const Real theta = select(bisects, fma(0.5, width, low), select(at_least < most, at_least, most));
        const auto [distance, is_past] = sample(theta);

        const Real ratio = fma(-distance, per_last, 1);
        const Real damping = select(iteration > 0 && is_past == was_past, select(ratio > 0, ratio, 0.5), 1);
        // Over a range where the function is exactly 0 the secant stays put. Ever longer strides leave it.
        const Bool is_flat = distance == 0 && (low_value == 0 || high_value == 0);
        stride = select(is_flat, 4 * stride, stride);
        low_value = select(is_past, damping * low_value, distance);
        high_value = select(is_past, distance, damping * high_value);
        low = select(is_past, low, theta);
        high = select(is_past, theta, high);
        earlier_width = select(checks_progress, high - low, earlier_width);
        was_past = is_past;
        iteration = iteration + 1;
      });
  return high;
}

}  // namespace odec::numerics
