// periodicity(e): the least p for which each of the latest peaks is as high as the one p before it.
#include <cmath>

#include "compiler/integrate/observers/peak_finder.h"

namespace odec::integrate {
namespace {

constexpr int longest_period = 64, kept_peaks = 2 * longest_period;
// Shares of the swing of e within which two heights are equal. The first is below the splitting of a period
// 64 in a doubling cascade, which shrinks by 2.5 with each doubling. The second limits what a loose
// tolerance may add.
constexpr double least_difference = 1e-3, greatest_difference = 1e-2;
// The peaks of a torus that is only weakly modulated come back that close too. So in a pattern of several,
// equal heights also differ by less than this share of the spread of all.
constexpr double share_of_spread = 4e-3;
// It is at rest if it has stayed within `least_difference` of its range for this share of the window.
constexpr double share_at_rest = 0.125;
// Peaks have ceased once none has come for so many times the longest wait for one.
constexpr double waits_until_ceased = 2;

class Periodicity final : public PeakFinder {
 public:
  Periodicity(Run& run, const derive::Summary& summary, const Tolerance& tolerance)
      : PeakFinder(run, summary, tolerance),
        heights_(run.builder, run.config.real, kept_peaks),
        count_(run.integer(0)),
        last_foot_(run.number(0)),
        lowest_(run.number(0)),
        highest_(run.number(0)),
        anchor_(run.number(0)),
        first_time_(run.time(0)),
        latest_time_(run.time(0)),
        last_moved_(run.time(0)),
        last_peak_(run.time(0)),
        longest_wait_(run.time(0)) {}

  void clear() override {
    for_(run_.builder, kept_peaks, [&](Int slot) { heights_.set(slot, run_.number(NAN)); });
    count_ = 0;
    longest_wait_ = 0;
    for (Var<Real>* unknown : {&lowest_, &highest_, &anchor_, &first_time_, &latest_time_, &last_peak_})
      *unknown = NAN;
  }

  Vec results() const override {
    const Real patience = waits_until_ceased * longest_wait_;
    const Bool is_at_rest =
        latest_time_ - last_moved_ >= max(patience, share_at_rest * (latest_time_ - first_time_));
    Var<Real> result(select(is_at_rest, run_.number(0), NAN));
    if_(latest_time_ - last_peak_ <= patience, [&] {
      const auto [alone, in_pattern] = tolerances();
      for_(run_.builder, longest_period, [&](Int longer) {
        const Int period = longest_period - longer;
        if_(2 * period <= count_, [&] {
          result = select(repeats(period, select(period == 1, alone, in_pattern)),
                          to_real(result.type(), period), result);
        });
      });
    });
    return one_result(result);
  }

 private:
  Bool needs_next_peak() const override { return boolean(run_.builder, true); }

  void see(const DenseOutput& dense, Real theta, Real value) override {
    PeakFinder::see(dense, theta, value);
    latest_time_ = dense.time_at(theta);
    first_time_ = min(first_time_, latest_time_);
    lowest_ = min(lowest_, value);
    highest_ = max(highest_, value);
    const Bool stays = abs(value - anchor_) <= fma(least_difference, highest_ - lowest_, uncertainty());
    anchor_ = select(stays, anchor_, value);
    last_moved_ = select(stays, last_moved_, latest_time_);
  }

  void record(const Peak& peak) override {
    heights_.set(count_ & (kept_peaks - 1), peak.value);
    count_ = count_ + 1;
    last_foot_ = peak.foot;
    longest_wait_ = max(longest_wait_, peak.time - last_peak_);
    last_peak_ = peak.time;
  }

  // The later half of the peaks is compared, so that a transient does not count and a run of equal spikes
  // does not pass for the whole pattern.
  Bool is_compared(Int slot) const {
    return ((count_ - 1 - slot) & (kept_peaks - 1)) < min(count_ >> 1, longest_period);
  }

  // Within which two heights are equal, for a period of 1 and for longer ones.
  std::pair<Real, Real> tolerances() const {
    Var<Real> low(run_.number(INFINITY)), high(run_.number(-INFINITY));
    for_(run_.builder, kept_peaks, [&](Int slot) {
      low = select(is_compared(slot), min(low, heights_[slot]), low);
      high = select(is_compared(slot), max(high, heights_[slot]), high);
    });
    const Real swing = high - last_foot_, noise = min(uncertainty(), greatest_difference * swing);
    return {max(noise, least_difference * swing),
            max(noise, min(least_difference * swing, share_of_spread * (high - low)))};
  }

  Bool repeats(Int period, Real tolerance) const {
    Var<Bool> all_equal(boolean(run_.builder, true));
    for_(run_.builder, kept_peaks, [&](Int slot) {
      const Real earlier = heights_[(slot - period) & (kept_peaks - 1)];
      all_equal = all_equal && (!is_compared(slot) || abs(heights_[slot] - earlier) <= tolerance);
    });
    return all_equal;
  }

  LocalArray<Real> heights_;  // a ring
  Var<Int> count_;
  Var<Real> last_foot_;
  Var<Real> lowest_;
  Var<Real> highest_;
  Var<Real> anchor_;  // the value when it last moved
  Var<Real> first_time_;
  Var<Real> latest_time_;
  Var<Real> last_moved_;
  Var<Real> last_peak_;
  Var<Real> longest_wait_;  // between two peaks
};

}  // namespace

std::unique_ptr<Accumulator> make_periodicity(Run& run, const derive::Summary& summary,
                                              const Tolerance& tolerance) {
  return std::make_unique<Periodicity>(run, summary, tolerance);
}

}  // namespace odec::integrate
