// count, first, last and period: of the firings of an event, or of the crossings on the interpolant.
#include <cmath>

#include "compiler/integrate/observers/accumulator.h"
#include "compiler/integrate/root_finder.h"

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

  void note_event(size_t event) override {
    if (event == summary_.event) note(run_.t());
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

class CrossingOccurrences final : public Occurrences {
 public:
  CrossingOccurrences(Run& run, const derive::Summary& summary)
      : Occurrences(run, summary),
        root_finder_(run, {summary.subject}, 0, 0, max_bisections),
        mode_(run.number(0)) {}

  void start_run() override { mode_ = NAN; }

  void accumulate(const Segment& segment) override {
    const DenseOutput dense = root_finder_.restrict(segment.dense);
    if_(!is_finite(mode_), [&] { mode_ = root_finder_.modes_at(dense, segment.from)[0]; });
    // A count need not know where within a subinterval the crossing is.
    const double precision = summary_.kind == model::SummaryKind::count ? 1 : epsilon(run_.config.real);
    Var<Real> from(segment.from), crossings_left(most_crossings + root_finder_.radians(dense));
    while_(
        run_.builder, [&] { return from < segment.to && crossings_left > 0; },
        [&] {
          const RootFinder::Crossing crossing =
              root_finder_.first_crossing(dense, from, segment.to, one_result(mode_), precision);
          if_(crossing.is_found, [&] {
            mode_ = 1 - mode_;
            if_(mode_ == summary_.is_for_positive, [&] { note(dense.time_at(crossing.theta)); });
          });
          from = select(crossing.is_last, segment.to, crossing.theta);
          crossings_left = crossings_left - 1;
        });
  }

 private:
  // More in one step are rounding noise, which has no end of them.
  static constexpr double most_crossings = 64;
  static constexpr int max_bisections = 96;  // two for each bit of θ that matters

  RootFinder root_finder_;
  Var<Real> mode_;  // NaN before the recording begins
};

}  // namespace

std::unique_ptr<Accumulator> make_occurrences(Run& run, const derive::Summary& summary) {
  if (summary.event) return std::make_unique<Occurrences>(run, summary);
  return std::make_unique<CrossingOccurrences>(run, summary);
}

}  // namespace odec::integrate
