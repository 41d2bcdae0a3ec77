#include "compiler/integrate/observers/peak_finder.h"

#include <cmath>

namespace odec::integrate {
namespace {

// A variable's global error, in multiples of what one step is allowed. At the edge of stability, one that has
// died away ripples by many times its atol, and most of all between the ends of a step.
constexpr double rtols_of_error = 8, atols_of_error = 256, atols_of_ripple = 4096, atols_when_dead = 64;

}  // namespace

PeakFinder::PeakFinder(Run& run, const derive::Summary& summary, const Tolerance& tolerance)
    : MaximumSeeker(run, summary),
      tolerance_(tolerance),
      gradient_(jacobian(std::array{summary.subject}, run.problem.symbols())),
      slopes_(run, derive::values_of(gradient_), 0, 2),
      turn_value_(run.number(0)),
      turn_time_(run.time(0)),
      turn_uncertainty_(run.number(0)),
      foot_(run.number(0)),
      last_value_(run.number(0)),
      is_rising_(boolean(run.builder, false)),
      is_plateau_(boolean(run.builder, false)) {}

void PeakFinder::start_run() {
  turn_value_ = INFINITY;
  last_value_ = INFINITY;
  turn_uncertainty_ = 0;
  is_rising_ = false;
}

// How far the solver's error, or rounding, may have moved the subject g: the sum of |∂g/∂yᵢ| times the error
// of yᵢ.
Real PeakFinder::uncertainty_at(const DenseOutput& dense, Real theta, Real value) const {
  const Vec slopes = slopes_.at(slopes_.restrict(dense), theta);
  const Vec end = dense.at(run_.number(1));
  Real sum = 8 * epsilon(value.type()) * abs(value);
  for (size_t k = 0; k < gradient_.size(); ++k) {
    const size_t i = gradient_[k].column;
    const Real change = dense.coefficients.size() > 1 ? abs(dense.coefficients[1][i]) : run_.number(0);
    const Real atol = tolerance_.atol(run_.integer(i)), size = abs(dense.coefficients[0][i]);
    const Bool has_died = max(size, abs(end[i])) < atols_when_dead * atol;
    const Real error = fma(rtols_of_error * tolerance_.rtol(), size,
                           select(has_died, atols_of_ripple * atol, atols_of_error * atol));
    sum = sum + max(abs(slopes[k]) * fma(64 * epsilon(value.type()), change, error), 0);
  }
  return sum;
}

void PeakFinder::see(const DenseOutput& dense, Real theta, Real value) {
  const Real time = dense.time_at(theta),
             advance = select(is_rising_, value - turn_value_, turn_value_ - value);
  const bool is_point = dense.coefficients.size() == 1;
  const Real drift =
      is_point ? run_.number(0) : abs(points_.slope_at(dense, theta)) * estimate_reciprocal(dense.length);
  const Real uncertainty =
      uncertainty_at(dense, theta, value) + max(drift * run_.to_working(8 * run_.clock.rounding_at(time)), 0);
  const Bool has_turned = -advance > max(uncertainty, turn_uncertainty_);
  // Rounding levels any top a little, but leaves it a slope.
  if (!is_point)
    if_(!has_turned && advance <= 0 && time > turn_time_ + 16 * run_.clock.rounding_at(time), [&] {
      const Real between = 0.5 * (run_.theta_at(dense, turn_time_) + theta);
      is_plateau_ = is_plateau_ || (theta > 0 && points_.slope_at(dense, between) == 0);
    });
  if_(has_turned && is_rising_, [&] { record({turn_time_, turn_value_, foot_, is_plateau_}); });
  if_(has_turned || advance > 0, [&] {
    foot_ = select(has_turned, turn_value_, foot_);
    turn_value_ = value;
    turn_time_ = time;
    turn_uncertainty_ = select(is_finite(uncertainty), uncertainty, 0);
    is_plateau_ = false;
  });
  is_rising_ = is_rising_ != has_turned;
  last_value_ = value;
}

}  // namespace odec::integrate
