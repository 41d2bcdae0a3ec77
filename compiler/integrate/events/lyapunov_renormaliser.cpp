#include "compiler/integrate/events/lyapunov_renormaliser.h"

namespace odec::integrate {
namespace {

// A tangent that grows keeps its accuracy, whereas one that shrinks falls towards its atol. So its
// length is kept between 1/16 and 4096.
constexpr double least_square = 0x1p-8, greatest_square = 0x1p24;

}  // namespace

LyapunovRenormaliser::LyapunovRenormaliser(Run& run)
    : run_(run),
      decay_and_offset_(run.discrete(Discrete::lyapunov)),
      square_(run.formula(std::array{run.problem.lyapunov.square}, 4)),
      left_at_(run.time(0)),
      square_on_leaving_(run.number(0)) {}

void LyapunovRenormaliser::start() {
  decay_and_offset_.fill(run_.time(0));
  leave();
}

// A reset can leave no tangent at all, and then the exponent is not finite.
Bool LyapunovRenormaliser::is_out_of_range() const {
  const Real now = square();
  return (now < least_square && now > 0) || now > greatest_square;
}

void LyapunovRenormaliser::enter() {
  const Real now = square(), old_decay = decay_and_offset_.elements()[0];
  const Real growth = to_f64(0.5 * math(Op::log, now / square_on_leaving_)) / (run_.t() - left_at_);
  const Real decay = select(is_out_of_range() && is_finite(growth), max(old_decay - growth, 0), old_decay);
  decay_and_offset_.elements().set(0, decay);
  decay_and_offset_.elements().set(
      1, decay_and_offset_.elements()[1] + to_f64(0.5 * math(Op::log, now)) + (decay - old_decay) * run_.t());
}

void LyapunovRenormaliser::leave() {
  left_at_ = run_.t();
  square_on_leaving_ = square();
}

}  // namespace odec::integrate
