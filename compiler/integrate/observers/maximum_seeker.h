#pragma once

#include "compiler/integrate/observers/turning_points.h"

namespace odec::integrate {

// The base of the summaries of extremes. It sees each point at which the subject may have a maximum; for
// minima and troughs, its negative does.
class MaximumSeeker : public Accumulator {
 public:
  MaximumSeeker(Run& run, const derive::Summary& summary)
      : run_(run),
        sign_(sign_for(summary.kind)),
        points_(run, sign_ * summary.subject, CrossingFinder::Need::time) {}

  void accumulate(const Segment& segment) override {
    points_.visit(segment.dense, segment.from, segment.to, shortcuts(),
                  [&](const TurningPoints::Point& point) { see(segment.dense, point.theta, point.value); });
  }

  void accumulate_last(const DenseOutput& point) override { see(point, run_.number(0), value_at(point)); }

 protected:
  static double sign_for(model::SummaryKind kind) {
    using model::SummaryKind;
    return kind == SummaryKind::min || kind == SummaryKind::time_of_min || kind == SummaryKind::troughs ? -1
                                                                                                        : 1;
  }
  Real value_at(const DenseOutput& point) const {
    return points_.values().at(points_.values().restrict(point), run_.number(0))[0];
  }
  virtual TurningPoints::Shortcuts shortcuts() const { return {.needs_maxima = boolean(run_.builder, true)}; }
  virtual void see(const DenseOutput& dense, Real theta, Real value) = 0;

  Run& run_;
  double sign_;
  TurningPoints points_;
};

}  // namespace odec::integrate
