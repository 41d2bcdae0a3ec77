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
        found_(run.builder, run.config.real, 2 * wanted_ + 1) {}

  void clear() override {
    found_.set(found_.get().map([&](Int i) { return select(i == 2 * wanted_, run_.number(0), NAN); }));
  }
  Vec results() const override { return found_.get(); }

 private:
  Bool needs_next_peak() const override { return found_.elements()[2 * wanted_] < wanted_; }

  // A plateau is no strict extreme.
  void record(const Peak& peak) override {
    const LocalArray<Real>& slots = found_.elements();
    const Real count = slots[2 * wanted_];
    if_(!peak.is_plateau && count < wanted_, [&] {
      at_own_place(to_int(Type::i32, count), wanted_, [&](Int k, Bool is_own) {
        slots.set(k, select(is_own, run_.to_working(run_.reported(peak.time)), slots[k]));
        slots.set(k + wanted_, select(is_own, sign_ * peak.value, slots[k + wanted_]));
      });
    });
    slots.set(2 * wanted_, select(peak.is_plateau, count, count + 1));
  }

  size_t wanted_;
  VecVar found_;  // the times, the values and the count
};

}  // namespace

std::unique_ptr<Accumulator> make_peaks(Run& run, const derive::Summary& summary,
                                        const Tolerance& tolerance) {
  return std::make_unique<Peaks>(run, summary, tolerance);
}

}  // namespace odec::integrate
