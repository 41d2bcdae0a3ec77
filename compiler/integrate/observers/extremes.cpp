// min, max and their times, and peaks and troughs. Each looks for maxima, of the subject or of its negative.
#include <cmath>

#include "compiler/integrate/observers/turning_points.h"
#include "compiler/symbolic/derivative.h"

namespace odec::integrate {
namespace {

using Kind = model::SummaryKind;

class MaximumSeeker : public Accumulator {
 public:
  MaximumSeeker(Run& run, const derive::Summary& summary)
      : run_(run),
        sign_(summary.kind == Kind::min || summary.kind == Kind::time_of_min || summary.kind == Kind::troughs
                  ? -1
                  : 1),
        points_(run, sign_ * summary.subject) {}

  void absorb(const Segment& segment) override {
    points_.visit(segment.arc, segment.from, segment.to,
                  [&](const TurningPoints::Point& point) { see(segment.arc, point.theta, point.value); });
  }

  void absorb_last(const Arc& point) override { see(point, run_.number(0), value_at(point)); }

 protected:
  Real value_at(const Arc& point) const {
    return points_.values().at(points_.values().focus(point), run_.number(0))[0];
  }
  virtual void see(const Arc& arc, Real theta, Real value) = 0;

  Run& run_;
  double sign_;
  TurningPoints points_;
};

class Extreme final : public MaximumSeeker {
 public:
  Extreme(Run& run, const derive::Summary& summary)
      : MaximumSeeker(run, summary),
        wants_time_(summary.kind == Kind::time_of_min || summary.kind == Kind::time_of_max),
        range_(run, {sign_ * summary.subject}, 1),
        highest_(run.number(0)),
        time_(run.time(0)),
        value_at_time_(run.number(0)),
        is_climbing_(boolean(run.builder, false)) {}

  void clear() override {
    highest_ = -INFINITY;
    value_at_time_ = -INFINITY;
    time_ = NAN;
    is_climbing_ = true;
  }

  // Most steps lie wholly below what has been seen.
  void absorb(const Segment& segment) override {
    if_(
        range_.over(range_.focus(segment.arc))[1] <= highest_, [&] { is_climbing_ = false; },
        [&] { MaximumSeeker::absorb(segment); });
  }

  Vec results() const override {
    return one_result(wants_time_ ? run_.narrow(time_) : select(highest_ > -INFINITY, sign_ * highest_, NAN));
  }

 private:
  // A later maximum that is higher only by the solver's error is a tie.
  void see(const Arc& arc, Real theta, Real value) override {
    const Real blur = points_.noise() * abs(value);
    const Bool takes_lead = value > select(is_climbing_, value_at_time_, value_at_time_ + blur);
    is_climbing_ = takes_lead || (is_climbing_ && value >= value_at_time_ - blur);
    time_ = select(takes_lead, arc.time_at(theta), time_);
    value_at_time_ = select(takes_lead, value, value_at_time_);
    highest_ = max(highest_, value);
  }

  bool wants_time_;
  Range range_;
  Var<Real> highest_;
  Var<Real> time_;
  Var<Real> value_at_time_;
  Var<Bool> is_climbing_;
};

// The derivative of an extreme is that of the subject where it is taken. At a jump, that moves with the jump.
class ExtremeTangent final : public MaximumSeeker {
 public:
  ExtremeTangent(Run& run, const derive::Summary& summary)
      : MaximumSeeker(run, summary),
        tangent_(run, {summary.tangent}, 0, 4),
        highest_(run.number(0)),
        result_(run.number(0)) {}

  void clear() override {
    highest_ = -INFINITY;
    result_ = NAN;
  }
  // The value before a jump at the window's start is not in the window.
  void note_jump(Side side) override {
    const Arc point = Arc::point(run_.t, run_.y.get());
    if_(side == Side::after ? boolean(run_.builder, true) : highest_ > -INFINITY,
        [&] { take_if_above(point, run_.number(0), value_at(point), -1); });
  }
  Vec results() const override { return one_result(result_); }

 private:
  void see(const Arc& arc, Real theta, Real value) override { take_if_above(arc, theta, value, 1); }

  // The steps on either side see a jump's value too, to within rounding; the jump's own reading must prevail.
  void take_if_above(const Arc& arc, Real theta, Real value, double margin) {
    if_(fma(-16 * margin * epsilon(value.type()), abs(value), value) > highest_ ||
            (value == highest_ && boolean(run_.builder, margin < 0)),
        [&] {
          highest_ = value;
          result_ = arc.coefficients.size() == 1 ? tangent_at(arc, theta) : tangent_around(arc, theta);
        });
  }

  Real tangent_at(const Arc& arc, Real theta) const { return tangent_.at(tangent_.focus(arc), theta)[0]; }

  // At a corner, as of abs(x), the extreme moves with the point where the two sides meet.
  Real tangent_around(const Arc& arc, Real theta) const {
    const Real reach = points_.blur(arc), before = theta - reach, after = theta + reach;
    const Real rise = points_.slope_at(arc, before), fall = -points_.slope_at(arc, after);
    return select(rise > 0 && fall > 0,
                  (fall * tangent_at(arc, before) + rise * tangent_at(arc, after)) / (rise + fall),
                  tangent_at(arc, theta));
  }

  Track tangent_;
  Var<Real> highest_;
  Var<Real> result_;
};

// How far the solver's error, or rounding, may have moved an expression's value.
class Uncertainty {
 public:
  Uncertainty(Run& run, const Tolerance& tolerance, Expr subject)
      : run_(run),
        tolerance_(tolerance),
        gradient_(jacobian(std::array{subject}, run.problem.symbols())),
        slopes_(run, derive::values_of(gradient_), 0, 2) {}

  Real at(const Arc& arc, Real theta, Real value) const {
    const Vec slopes = slopes_.at(slopes_.focus(arc), theta);
    const Vec end = arc.at(run_.number(1));
    Real sum = 8 * epsilon(value.type()) * abs(value);
    for (size_t k = 0; k < gradient_.size(); ++k) {
      const size_t i = gradient_[k].column;
      const Real change = arc.coefficients.size() > 1 ? abs(arc.coefficients[1][i]) : run_.number(0);
      // At the edge of stability, a variable that has died away ripples by many times its atol, and most of
      // all between the ends of a step.
      const Real atol = tolerance_.atol(run_.integer(i)), size = abs(arc.coefficients[0][i]);
      const Bool has_died = max(size, abs(end[i])) < 64 * atol;
      const Real error = fma(8 * tolerance_.rtol(), size, select(has_died, 4096 * atol, 256 * atol));
      sum = sum + max(abs(slopes[k]) * fma(64 * epsilon(value.type()), change, error), 0);
    }
    return sum;
  }

 private:
  Run& run_;
  const Tolerance& tolerance_;
  std::vector<symbolic::MatrixEntry> gradient_;
  Track slopes_;
};

// A peak counts once the value has fallen from it by more than its uncertainty, and had so risen to it.
class Peaks final : public MaximumSeeker {
 public:
  Peaks(Run& run, const derive::Summary& summary, const Tolerance& tolerance)
      : MaximumSeeker(run, summary),
        uncertainty_(run, tolerance, summary.subject),
        wanted_(static_cast<size_t>(summary.amount)),
        found_(run.builder, run.options.real, 2 * wanted_ + 1),
        turn_value_(run.number(0)),
        turn_time_(run.time(0)),
        turn_blur_(run.number(0)),
        is_rising_(boolean(run.builder, false)),
        is_plateau_(boolean(run.builder, false)) {}

  void start_run() override {
    turn_value_ = INFINITY;
    turn_blur_ = 0;
    is_rising_ = false;
  }
  void clear() override {
    found_.set(found_.get().map([&](Int i) { return select(i == 2 * wanted_, run_.number(0), NAN); }));
  }
  Vec results() const override { return found_.get(); }

 private:
  void see(const Arc& arc, Real theta, Real value) override {
    const Real time = arc.time_at(theta),
               advance = select(is_rising_, value - turn_value_, turn_value_ - value);
    const bool is_point = arc.coefficients.size() == 1;
    const Real drift =
        is_point ? run_.number(0) : abs(points_.slope_at(arc, theta)) * estimate_reciprocal(arc.length);
    const Real blur =
        uncertainty_.at(arc, theta, value) + max(drift * run_.narrow(8 * run_.slack_at(time)), 0);
    const Bool has_turned = -advance > max(blur, turn_blur_);
    // Rounding levels any top a little, but leaves it a slope.
    if (!is_point)
      if_(!has_turned && advance <= 0 && time > turn_time_ + 16 * run_.slack_at(time), [&] {
        const Real between = 0.5 * (max(arc.theta_at(turn_time_), 0) + theta);
        is_plateau_ = is_plateau_ || (theta > 0 && points_.slope_at(arc, between) == 0);
      });
    if_(has_turned && is_rising_ && !is_plateau_, [&] { record(); });
    if_(has_turned || advance > 0, [&] {
      turn_value_ = value;
      turn_time_ = time;
      turn_blur_ = select(is_finite(blur), blur, 0);
      is_plateau_ = false;
    });
    is_rising_ = is_rising_ != has_turned;
  }

  void record() {
    const Array<Real>& cells = found_.elements();
    const Real count = cells[2 * wanted_];
    each(run_.builder, wanted_, [&](Int k) {
      if_(count == to_real(count.type(), k), [&] {
        cells.set(k, run_.narrow(turn_time_));
        cells.set(k + wanted_, sign_ * turn_value_);
      });
    });
    cells.set(2 * wanted_, count + 1);
  }

  Uncertainty uncertainty_;
  size_t wanted_;
  VecVar found_;          // the times, the values and the count
  Var<Real> turn_value_;  // the furthest since the last turn
  Var<Real> turn_time_;
  Var<Real> turn_blur_;
  Var<Bool> is_rising_;
  Var<Bool> is_plateau_;  // and so no strict extreme
};

}  // namespace

std::unique_ptr<Accumulator> make_extreme(Run& run, const derive::Summary& summary) {
  return std::make_unique<Extreme>(run, summary);
}
std::unique_ptr<Accumulator> make_extreme_tangent(Run& run, const derive::Summary& summary) {
  return std::make_unique<ExtremeTangent>(run, summary);
}
std::unique_ptr<Accumulator> make_peaks(Run& run, const derive::Summary& summary,
                                        const Tolerance& tolerance) {
  return std::make_unique<Peaks>(run, summary, tolerance);
}

}  // namespace odec::integrate
