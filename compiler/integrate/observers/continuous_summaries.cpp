// Cuts steps at the windows' ends, and hands the pieces to an accumulator for each summary.
#include <algorithm>
#include <cmath>

#include "compiler/integrate/observer.h"
#include "compiler/integrate/observers/summary_family.h"
#include "compiler/integrate/observers/windows.h"
#include "compiler/support/errors.h"

namespace odec::integrate {
namespace {

std::unique_ptr<Accumulator> make_accumulator(Run& run, const derive::Summary& summary,
                                              const Tolerance& tolerance) {
  using model::SummaryKind;
  switch (summary.kind) {
    case SummaryKind::mean:
    case SummaryKind::std:
    case SummaryKind::rms:
    case SummaryKind::integral: return make_average(run, summary);
    case SummaryKind::lyapunov: return make_lyapunov_exponents(run, summary);
    case SummaryKind::min:
    case SummaryKind::max:
    case SummaryKind::time_of_min:
    case SummaryKind::time_of_max:
      return (summary.tangent ? make_extreme_tangent : make_extreme)(run, summary);
    case SummaryKind::peaks:
    case SummaryKind::troughs: return make_peaks(run, summary, tolerance);
    case SummaryKind::periodicity: return make_periodicity(run, summary, tolerance);
    case SummaryKind::time_in:
    case SummaryKind::count:
    case SummaryKind::first:
    case SummaryKind::last:
    case SummaryKind::period: return make_occurrences(run, summary);
    case SummaryKind::apd: return make_pulse_duration(run, summary);
    case SummaryKind::distance: return make_distance(run, summary);
    default: internal_error("a summary that should have been rewritten");
  }
}

Bool is_continuous(const Run& run, const derive::Summary& summary) {
  const bool has_own_observer = summary.formula || summary.kind == model::SummaryKind::loglik;
  return can_be_sampled(summary) ? !is_sampling(run) : boolean(run.builder, !has_own_observer);
}

class ContinuousSummaries final : public Observer {
 public:
  ContinuousSummaries(Run& run, const Tolerance& tolerance)
      : run_(run), windows_(run), window_(run.integer(0)), window_end_(run.time(0)) {
    accumulators_ = make_accumulators(
        run, [&](const derive::Summary& summary) { return is_continuous(run, summary).constant() != 0; },
        [&](const derive::Summary& summary) { return make_accumulator(run, summary, tolerance); });
  }

  Bool is_in_use() const override { return windows_.in_launch() > 0; }

  void start() override {
    window_ = select(run_.clock.recording_start() > run_.t(), run_.integer(-1), 0);
    for_each([](Accumulator& accumulator) { accumulator.start_run(); });
    open_window();
  }

  Real idle_until() const override {
    const bool reads_steps = std::ranges::any_of(accumulators_, [](const SharedAccumulator& shared) {
      return shared.accumulator->reads_every_step();
    });
    const Real boundary = window_end_ - 2 * run_.clock.rounding_at(window_end_);
    return select(is_in_use(), reads_steps ? select(window_ < 0, boundary, -INFINITY) : boundary, INFINITY);
  }

  // A window closes before the events at its end, which so belong to the next.
  void observe(const AcceptedStep& accepted) override {
    Var<Real> from(run_.number(0));
    Var<Bool> goes_on(is_in_use());
    while_(
        run_.builder, [&] { return goes_on.get(); },
        [&] {
          const Bool is_cut = window_end_ < accepted.samples_until;
          const Real to = select(is_cut, min(run_.theta_at(accepted.dense, window_end_), accepted.theta_end),
                                 accepted.theta_end);
          const Segment segment{
              accepted.dense, from, to, select(is_cut, window_end_, accepted.end),
              select(is_cut, window_end_ - run_.clock.rounding_at(window_end_), accepted.samples_until)};
          if_(window_ >= 0 && to > from,
              [&] { for_each([&](Accumulator& accumulator) { accumulator.accumulate(segment); }); });
          if_(window_end_ <= accepted.end + max(accepted.end - accepted.samples_until, 0), [&] {
            for_each([&](Accumulator& accumulator) { accumulator.note_boundary(segment); });
            if_(window_ >= 0, [&] { write_window(); });
            window_ = window_ + 1;
            open_window();
          });
          from = to;
          goes_on = is_cut;
        });
  }

  void note_event(Int event) override {
    for_each([&](Accumulator& accumulator) { accumulator.note_event(event); });
  }

  void note_jump(Side side) override {
    if_(window_ >= 0, [&] { for_each([&](Accumulator& accumulator) { accumulator.note_jump(side); }); });
  }

  void finish(Bool has_succeeded) override {
    const Bool has_window = is_in_use() && has_succeeded && window_ >= 0;
    if_(has_window, [&] {
      for_each([&](Accumulator& accumulator) {
        accumulator.accumulate_last(DenseOutput::point(run_.t(), run_.y.get()));
      });
      write_window();
    });
    windows_.leave_empty(select(has_window, window_ + 1, max(window_, 0)),
                         [&](size_t i) { return is_continuous(run_, run_.problem.summaries[i]); });
  }

 private:
  void for_each_shared(const std::function<void(const SharedAccumulator&)>& visit) const {
    for (const SharedAccumulator& shared : accumulators_)
      if_(is_continuous(run_, run_.problem.summaries[shared.first]), [&] { visit(shared); });
  }
  void for_each(const std::function<void(Accumulator&)>& visit) const {
    for_each_shared([&](const SharedAccumulator& shared) { visit(*shared.accumulator); });
  }

  void open_window() {
    window_end_ = run_.clock.recording_start() + select(window_ < 0, 0, windows_.end_of(window_));
    for_each([](Accumulator& accumulator) { accumulator.clear(); });
  }

  void write_window() const {
    for_each_shared([&](const SharedAccumulator& shared) {
      windows_.write(window_, shared.first, shared.accumulator->results());
    });
  }

  Run& run_;
  Windows windows_;
  Var<Int> window_;  // -1 during the warm-up
  Var<Real> window_end_;
  std::vector<SharedAccumulator> accumulators_;
};

}  // namespace

void add_continuous_summaries(Observers& observers, Run& run, const Tolerance& tolerance) {
  if (std::ranges::any_of(run.problem.summaries,
                          [&](const auto& summary) { return is_continuous(run, summary).constant() != 0; }))
    observers.push_back(std::make_unique<ContinuousSummaries>(run, tolerance));
}

}  // namespace odec::integrate
