// peaks and troughs.
#include <cmath>

#include "compiler/integrate/observers/maximum_seeker.h"
#include "compiler/symbolic/derivative.h"

namespace odec::integrate {
namespace {

// A variable's global error, in multiples of what one step is allowed. At the edge of stability, one that has
// died away ripples by many times its atol, and most of all between the ends of a step.
constexpr double rtols_of_error = 8, atols_of_error = 256, atols_of_ripple = 4096, atols_when_dead = 64;

// How far the solver's error, or rounding, may have moved an expression g: the sum of |∂g/∂yᵢ| times the
// error of yᵢ.
class Uncertainty {
 public:
  Uncertainty(Run& run, const Tolerance& tolerance, Expr subject)
      : run_(run),
        tolerance_(tolerance),
        gradient_(jacobian(std::array{subject}, run.problem.symbols())),
        slopes_(run, derive::values_of(gradient_), 0, 2) {}

  Real at(const DenseOutput& dense, Real theta, Real value) const {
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

 private:
  Run& run_;
  const Tolerance& tolerance_;
  std::vector<symbolic::MatrixEntry> gradient_;
  StepFunction slopes_;
};

// A peak counts once the value has fallen from it by more than its uncertainty, and had so risen to it.
class Peaks final : public MaximumSeeker {
 public:
  Peaks(Run& run, const derive::Summary& summary, const Tolerance& tolerance)
      : MaximumSeeker(run, summary),
        uncertainty_(run, tolerance, summary.subject),
        wanted_(static_cast<size_t>(summary.amount)),
        found_(run.builder, run.config.real, 2 * wanted_ + 1),
        turn_value_(run.number(0)),
        turn_time_(run.time(0)),
        turn_uncertainty_(run.number(0)),
        is_rising_(boolean(run.builder, false)),
        is_plateau_(boolean(run.builder, false)) {}

  void start_run() override {
    turn_value_ = INFINITY;
    turn_uncertainty_ = 0;
    is_rising_ = false;
  }
  void clear() override {
    found_.set(found_.get().map([&](Int i) { return select(i == 2 * wanted_, run_.number(0), NAN); }));
  }
  Vec results() const override { return found_.get(); }

 private:
  void see(const DenseOutput& dense, Real theta, Real value) override {
    const Real time = dense.time_at(theta),
               advance = select(is_rising_, value - turn_value_, turn_value_ - value);
    const bool is_point = dense.coefficients.size() == 1;
    const Real drift =
        is_point ? run_.number(0) : abs(points_.slope_at(dense, theta)) * estimate_reciprocal(dense.length);
    const Real uncertainty = uncertainty_.at(dense, theta, value) +
                             max(drift * run_.to_working(8 * run_.clock.rounding_at(time)), 0);
    const Bool has_turned = -advance > max(uncertainty, turn_uncertainty_);
    // Rounding levels any top a little, but leaves it a slope.
    if (!is_point)
      if_(!has_turned && advance <= 0 && time > turn_time_ + 16 * run_.clock.rounding_at(time), [&] {
        const Real between = 0.5 * (run_.theta_at(dense, turn_time_) + theta);
        is_plateau_ = is_plateau_ || (theta > 0 && points_.slope_at(dense, between) == 0);
      });
    if_(has_turned && is_rising_ && !is_plateau_, [&] { record(); });
    if_(has_turned || advance > 0, [&] {
      turn_value_ = value;
      turn_time_ = time;
      turn_uncertainty_ = select(is_finite(uncertainty), uncertainty, 0);
      is_plateau_ = false;
    });
    is_rising_ = is_rising_ != has_turned;
  }

  void record() {
    const LocalArray<Real>& slots = found_.elements();
    const Real count = slots[2 * wanted_];
    each(run_.builder, wanted_, [&](Int k) {
      if_(count == to_real(count.type(), k), [&] {
        slots.set(k, run_.to_working(turn_time_));
        slots.set(k + wanted_, sign_ * turn_value_);
      });
    });
    slots.set(2 * wanted_, count + 1);
  }

  Uncertainty uncertainty_;
  size_t wanted_;
  VecVar found_;          // the times, the values and the count
  Var<Real> turn_value_;  // the furthest since the last turn
  Var<Real> turn_time_;
  Var<Real> turn_uncertainty_;
  Var<Bool> is_rising_;
  Var<Bool> is_plateau_;  // and so no strict extreme
};

}  // namespace

std::unique_ptr<Accumulator> make_peaks(Run& run, const derive::Summary& summary,
                                        const Tolerance& tolerance) {
  return std::make_unique<Peaks>(run, summary, tolerance);
}

}  // namespace odec::integrate
