// peaks and troughs.
#include <cmath>

#include "compiler/integrate/observers/peak_finder.h"

namespace odec::integrate {
namespace {

class Peaks final : public PeakFinder {
 public:
  Peaks(Run& run, const derive::Summary& summary, const Tolerance& tolerance)
      : PeakFinder(run, summary, tolerance),
        wanted_(static_cast<size_t>(summary.amount)),
        found_(run.builder, run.config.real, 2 * wanted_),
        count_(run.number(0)) {}

  void clear() override {
    found_.fill(run_.number(NAN));
    count_ = 0;
  }
  Vec results() const override {
    const size_t last = 2 * wanted_;
    return generate(run_.builder, run_.config.real, last + 1,
                    [&](Int i) { return select(i == last, count_, found_.elements()[min(i, last - 1)]); });
  }

 private:
  Bool needs_next_peak() const override { return count_ < wanted_; }

  // A plateau is no strict extreme.
  void record(const Peak& peak) override {
    const LocalArray<Real>& slots = found_.elements();
    const Real count = count_;
    if_(!peak.is_plateau && count < wanted_, [&] {
      const Int k = to_int(Type::i32, count);
      slots.set(k, run_.to_working(run_.reported(peak.time)));
      slots.set(k + wanted_, sign_ * peak.value);
    });
    count_ = select(peak.is_plateau, count, count + 1);
  }

  size_t wanted_;
  VecVar found_;  // the times, and then the values
  Var<Real> count_;
};

}  // namespace

std::unique_ptr<Accumulator> make_peaks(Run& run, const derive::Summary& summary,
                                        const Tolerance& tolerance) {
  return std::make_unique<Peaks>(run, summary, tolerance);
}

}  // namespace odec::integrate
