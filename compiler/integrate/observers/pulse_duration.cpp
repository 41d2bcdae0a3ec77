// apd(e, f). A pulse rises from its foot, the lowest value since the last pulse, and is complete once it has
// fallen by the fraction f of its height. A notch that stays above that level is part of it.
#include <cmath>

#include "compiler/integrate/observers/turning_points.h"

namespace odec::integrate {
namespace {

// Beside the pulse before it, a lower one than this is a ripple.
constexpr double least_height = 0.25;
// How far a formula may magnify the error in the variables, without that passing for a jump.
constexpr double magnification = 1e3;

class PulseDuration final : public Accumulator {
 public:
  PulseDuration(Run& run, const derive::Summary& summary)
      : run_(run),
        fraction_(summary.amount),
        points_(run, summary.subject, CrossingFinder::Need::value_at_turn),
        slopes_(run, summary.subject, CrossingFinder::Need::time, 1),
        levels_(run, summary.subject, 0, 0),
        foot_(run.number(0)),
        peak_(run.number(0)),
        last_value_(run.number(0)),
        steepest_(run.number(0)),
        upstroke_(run.time(0)),
        last_height_(run.number(0)),
        length_(run.number(0)) {}

  void start_run() override {
    begin_pulse(run_.number(INFINITY));
    last_value_ = INFINITY;
    last_height_ = 0;
  }
  void clear() override { length_ = NAN; }
  Vec results() const override { return one_result(length_); }

  void accumulate(const Segment& segment) override {
    Var<Real> last_theta(segment.from);
    points_.visit(segment.dense, segment.from, segment.to, {last_value_},
                  [&](const TurningPoints::Point& point) {
                    if_(
                        point.value > last_value_, [&] { rise(segment.dense, last_theta, point); },
                        [&] { fall(segment.dense, last_theta, point); });
                    last_theta = point.theta;
                    last_value_ = point.value;
                  });
  }

 private:
  void begin_pulse(Real value) {
    foot_ = value;
    peak_ = value;
    steepest_ = 0;
  }

  void note_slope(Real time, Real slope) {
    upstroke_ = select(slope > steepest_, time, upstroke_);
    steepest_ = max(steepest_, slope);
  }

  // Between two steps, a rise by this fraction is a jump, and so the steepest of all. The states go from one
  // step to the next with only rounding, but algebraic variables may be off by the solver's error.
  Real least_jump() const {
    if (run_.problem.has_constraints()) return magnification * points_.noise();
    return max(points_.noise(), run_.number(8 * magnification * epsilon(run_.config.real)));
  }

  void rise(const DenseOutput& dense, Real from, const TurningPoints::Point& to) {
    peak_ = max(peak_, to.value);
    const Bool is_jump =
        to.theta == from && to.value - last_value_ > least_jump() * max(abs(to.value), peak_ - foot_);
    note_slope(dense.time_at(from), select(is_jump, run_.number(INFINITY), 0));
    if_(to.theta > from, [&] {
      const Real per_length = reciprocal(dense.length);
      slopes_.visit(dense, from, to.theta, {.needs_maxima = boolean(run_.builder, true)},
                    [&](const TurningPoints::Point& slope) {
                      note_slope(dense.time_at(slope.theta), slope.value * per_length);
                    });
    });
  }

  void fall(const DenseOutput& dense, Real from, const TurningPoints::Point& to) {
    const Real height = peak_ - foot_, level = fma(-fraction_, height, peak_);
    const Bool is_pulse = height > points_.noise() * abs(peak_) && height >= least_height * last_height_;
    if_(is_pulse && to.value <= level, [&] {
      const Real theta = levels_.falls_to(levels_.restrict(dense), from, to.theta, level);
      length_ = run_.to_working(dense.time_at(theta) - upstroke_);
      last_height_ = height;
    });
    if_(!(to.value > level), [&] { begin_pulse(to.value); });
  }

  Run& run_;
  double fraction_;
  TurningPoints points_;
  TurningPoints slopes_;
  CrossingFinder levels_;
  Var<Real> foot_;
  Var<Real> peak_;
  Var<Real> last_value_;
  Var<Real> steepest_;
  Var<Real> upstroke_;  // the time of that slope
  Var<Real> last_height_;
  Var<Real> length_;
};

}  // namespace

std::unique_ptr<Accumulator> make_pulse_duration(Run& run, const derive::Summary& summary) {
  return std::make_unique<PulseDuration>(run, summary);
}

}  // namespace odec::integrate
