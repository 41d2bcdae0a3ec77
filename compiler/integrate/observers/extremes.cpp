// min and max, their times and their derivatives.
#include <cmath>

#include "compiler/integrate/observers/maximum_seeker.h"

namespace odec::integrate {
namespace {

using model::SummaryKind;

class Extreme final : public MaximumSeeker {
 public:
  Extreme(Run& run, const derive::Summary& summary)
      : MaximumSeeker(run, summary),
        wants_time_(summary.kind == SummaryKind::time_of_min || summary.kind == SummaryKind::time_of_max),
        enclosure_(run, {sign_ * summary.subject}, 1),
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
  void accumulate(const Segment& segment) override {
    if_(
        enclosure_.over(enclosure_.restrict(segment.dense))[1] <= highest_, [&] { is_climbing_ = false; },
        [&] { MaximumSeeker::accumulate(segment); });
  }

  Vec results() const override {
    return one_result(wants_time_ ? run_.to_working(run_.reported(time_))
                                  : select(highest_ > -INFINITY, sign_ * highest_, NAN));
  }

 private:
  // A later maximum that is higher only by the solver's error is a tie.
  void see(const DenseOutput& dense, Real theta, Real value) override {
    const Real uncertainty = points_.noise() * abs(value);
    const Bool takes_lead = value > select(is_climbing_, value_at_time_, value_at_time_ + uncertainty);
    is_climbing_ = takes_lead || (is_climbing_ && value >= value_at_time_ - uncertainty);
    time_ = select(takes_lead, dense.time_at(theta), time_);
    value_at_time_ = select(takes_lead, value, value_at_time_);
    highest_ = max(highest_, value);
  }

  bool wants_time_;
  StepEnclosure enclosure_;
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
    const DenseOutput point = DenseOutput::point(run_.t(), run_.y.get());
    if_(side == Side::after ? boolean(run_.builder, true) : highest_ > -INFINITY,
        [&] { take_if_above(point, run_.number(0), value_at(point), -1); });
  }
  Vec results() const override { return one_result(result_); }

 private:
  void see(const DenseOutput& dense, Real theta, Real value) override {
    take_if_above(dense, theta, value, 1);
  }

  // The steps on either side see a jump's value too, to within rounding; the jump's own reading must prevail.
  void take_if_above(const DenseOutput& dense, Real theta, Real value, double margin) {
    if_(fma(-16 * margin * epsilon(value.type()), abs(value), value) > highest_ ||
            (value == highest_ && boolean(run_.builder, margin < 0)),
        [&] {
          highest_ = value;
          result_ = dense.coefficients.size() == 1 ? tangent_at(dense, theta) : tangent_around(dense, theta);
        });
  }

  Real tangent_at(const DenseOutput& dense, Real theta) const {
    return tangent_.at(tangent_.restrict(dense), theta)[0];
  }

  // At a corner, as of abs(x), the extreme moves with the point where the two sides meet.
  Real tangent_around(const DenseOutput& dense, Real theta) const {
    const Real offset = points_.uncertainty(dense), before = theta - offset, after = theta + offset;
    const Real rise = points_.slope_at(dense, before), fall = -points_.slope_at(dense, after);
    return select(rise > 0 && fall > 0,
                  (fall * tangent_at(dense, before) + rise * tangent_at(dense, after)) / (rise + fall),
                  tangent_at(dense, theta));
  }

  StepFunction tangent_;
  Var<Real> highest_;
  Var<Real> result_;
};

}  // namespace

std::unique_ptr<Accumulator> make_extreme(Run& run, const derive::Summary& summary) {
  return std::make_unique<Extreme>(run, summary);
}
std::unique_ptr<Accumulator> make_extreme_tangent(Run& run, const derive::Summary& summary) {
  return std::make_unique<ExtremeTangent>(run, summary);
}

}  // namespace odec::integrate
