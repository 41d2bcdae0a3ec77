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
  // A plateau is no strict extreme.
  void record(const Peak& peak) override {
    const LocalArray<Real>& slots = found_.elements();
    const Real count = slots[2 * wanted_];
    if_(!peak.is_plateau && count < wanted_, [&] {
      each(run_.builder, wanted_, [&](Int k) {
        if_(count == to_real(count.type(), k), [&] {
          slots.set(k, run_.to_working(run_.reported(peak.time)));
          slots.set(k + wanted_, sign_ * peak.value);
        });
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
