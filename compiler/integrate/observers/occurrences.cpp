// count, first, last and period: of the firings of an event, or of the crossings on the interpolant. The
// latter give time_in too.
#include <cmath>

#include "compiler/integrate/observers/accumulator.h"
#include "compiler/integrate/observers/crossing_finder.h"
#include "compiler/numerics/compensated_sum.h"

namespace odec::integrate {
namespace {

class Occurrences : public Accumulator {
 public:
  Occurrences(Run& run, const derive::Summary& summary)
      : run_(run), summary_(summary), count_(run.integer(0)), first_(run.time(0)), last_(run.time(0)) {}

  bool reads_every_step() const override { return !summary_.event; }
  void clear() override {
    count_ = 0;
    first_ = NAN;
    last_ = NAN;
  }

  void note_event(Int event) override {
    if (summary_.event) if_(event == *summary_.event, [&] { note(run_.t()); });
  }

  Vec results() const override { return one_result(run_.to_working(result())); }

 protected:
  void note(Real time) {
    first_ = select(count_ == 0, time, first_);
    last_ = time;
    count_ = count_ + 1;
  }

  Run& run_;
  const derive::Summary& summary_;

 private:
  Real result() const {
    const Real count = to_real(Type::f64, count_);
    switch (summary_.kind) {
      case model::SummaryKind::count: return count;
      case model::SummaryKind::first: return run_.reported(first_);
      case model::SummaryKind::last: return run_.reported(last_);
      default: return (last_ - first_) / (count - 1);
    }
  }

  Var<Int> count_;
  Var<Real> first_;
  Var<Real> last_;
};

// Follows the condition of a summary that has no event.
class Crossings {
 public:
  Crossings(Run& run, const derive::Summary& summary)
      : run_(run),
        summary_(summary),
        finder_(run, summary.subject, 0, max_bisections),
        is_positive_(boolean(run.builder, false)),
        is_known_(boolean(run.builder, false)) {}

  void start_run() { is_known_ = false; }

  // Passes each part of the segment over which the condition keeps its value, and whether it changes at `to`.
  void visit(const Segment& segment,
             const std::function<void(Real from, Real to, Bool holds, Bool changes)>& visitor) {
    const DenseOutput own = finder_.restrict(segment.dense);
    if_(!is_known_, [&] { is_positive_ = finder_.at(own, segment.from) > 0; });
    is_known_ = true;
    const auto need = summary_.kind == model::SummaryKind::count ? CrossingFinder::Need::nothing
                                                                 : CrossingFinder::Need::time;
    Var<Real> from(segment.from), crossings_left(most_crossings + finder_.radians(own));
    while_(
        run_.builder, [&] { return from < segment.to; },
        [&] {
          const RootFinder::Crossing crossing =
              finder_.first_crossing(own, from, segment.to, is_positive_, need, boolean(run_.builder, true));
          const Bool holds = summary_.is_for_positive ? is_positive_.get() : !is_positive_;
          const Real next = select(crossing.is_last || crossings_left <= 1, segment.to, crossing.theta);
          visitor(from, crossing.theta, holds, crossing.is_found);
          visitor(crossing.theta, next, !holds, boolean(run_.builder, false));
          is_positive_ = is_positive_ != crossing.is_found;
          from = next;
          crossings_left = crossings_left - 1;
        });
  }

 private:
  // More in one step are rounding noise, which has no end of them.
  static constexpr double most_crossings = 64;
  static constexpr int max_bisections = 96;  // two for each bit of θ that matters

  Run& run_;
  const derive::Summary& summary_;
  CrossingFinder finder_;
  Var<Bool> is_positive_;
  Var<Bool> is_known_;  // not before the recording begins
};

class CrossingOccurrences final : public Occurrences {
 public:
  CrossingOccurrences(Run& run, const derive::Summary& summary)
      : Occurrences(run, summary), crossings_(run, summary) {}

  void start_run() override { crossings_.start_run(); }
  void accumulate(const Segment& segment) override {
    crossings_.visit(segment, [&](Real, Real to, Bool holds, Bool changes) {
      if_(changes && !holds, [&] { note(segment.dense.time_at(to)); });
    });
  }

 private:
  Crossings crossings_;
};

class TimeIn final : public Accumulator {
 public:
  TimeIn(Run& run, const derive::Summary& summary)
      : run_(run), crossings_(run, summary), total_(run.builder, run.config.real) {}

  void start_run() override { crossings_.start_run(); }
  void clear() override { total_.clear(); }
  void accumulate(const Segment& segment) override {
    Var<Real> share(run_.number(0));
    crossings_.visit(
        segment, [&](Real from, Real to, Bool holds, Bool) { share = share + select(holds, to - from, 0); });
    total_.add(share * segment.dense.length);
  }
  Vec results() const override { return one_result(total_.get()); }

 private:
  Run& run_;
  Crossings crossings_;
  CompensatedSum total_;
};

}  // namespace

std::unique_ptr<Accumulator> make_occurrences(Run& run, const derive::Summary& summary) {
  if (summary.event) return std::make_unique<Occurrences>(run, summary);
  if (summary.kind == model::SummaryKind::time_in) return std::make_unique<TimeIn>(run, summary);
  return std::make_unique<CrossingOccurrences>(run, summary);
}

}  // namespace odec::integrate
