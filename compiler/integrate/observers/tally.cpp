// count, first, last and period, of the firings of an event.
#include <cmath>

#include "compiler/integrate/observers/accumulator.h"

namespace odec::integrate {
namespace {

class Tally final : public Accumulator {
 public:
  Tally(Run& run, const derive::Summary& summary)
      : run_(run), summary_(summary), count_(run.integer(0)), first_(run.time(0)), last_(run.time(0)) {}

  void clear() override {
    count_ = 0;
    first_ = NAN;
    last_ = NAN;
  }

  void note_event(size_t event) override {
    if (event != summary_.event) return;
    first_ = select(count_ == 0, run_.t, first_);
    last_ = run_.t;
    count_ = count_ + 1;
  }

  Vec results() const override { return one_result(run_.narrow(result())); }

 private:
  Real result() const {
    const Real count = to_real(Type::f64, count_);
    switch (summary_.kind) {
      case model::SummaryKind::count: return count;
      case model::SummaryKind::first: return first_;
      case model::SummaryKind::last: return last_;
      default: return (last_ - first_) / (count - 1);
    }
  }

  Run& run_;
  const derive::Summary& summary_;
  Var<Int> count_;
  Var<Real> first_;
  Var<Real> last_;
};

}  // namespace

std::unique_ptr<Accumulator> make_tally(Run& run, const derive::Summary& summary) {
  return std::make_unique<Tally>(run, summary);
}

}  // namespace odec::integrate
