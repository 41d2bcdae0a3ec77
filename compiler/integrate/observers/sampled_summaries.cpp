// Summaries of the samples at D, 2D, … after the origin. Those of one step are taken in a tight loop.
#include <algorithm>
#include <cmath>

#include "compiler/integrate/control/sample_time.h"
#include "compiler/integrate/observers/moments.h"
#include "compiler/integrate/observers/windows.h"
#include "compiler/integrate/step_function.h"
#include "compiler/numerics/index_table.h"
#include "compiler/numerics/replicated.h"

namespace odec::integrate {
namespace {

using model::SummaryKind;

// A plain sum of this many loses little.
constexpr int longest_batch = 32;
constexpr double most_samples = 2e9;  // fits an i32

// The subjects, and then what is reported from where each is extreme.
std::vector<Expr> sampled_expressions(const std::vector<const derive::Summary*>& summaries) {
  std::vector<Expr> expressions;
  for (const derive::Summary* summary : summaries) expressions.push_back(summary->subject);
  for (const derive::Summary* summary : summaries)
    expressions.push_back(summary->tangent ? summary->tangent : summary->subject);
  return expressions;
}

std::vector<const derive::Summary*> sampled_summaries(const derive::Problem& problem) {
  std::vector<const derive::Summary*> chosen;
  for (const derive::Summary& summary : problem.summaries)
    if (can_be_sampled(summary)) chosen.push_back(&summary);
  return chosen;
}

class SampledSummaries final : public Observer {
 public:
  explicit SampledSummaries(Run& run)
      : run_(run),
        windows_(run),
        summaries_(sampled_summaries(run.problem)),
        subjects_(run, sampled_expressions(summaries_), 0, 4),
        next_(run),
        taken_(run.integer(0)),
        window_(run.integer(0)),
        last_in_window_(run.integer(0)),
        totals_(run.builder, summaries_.size(),
                [&] { return SampleTotals{Moments(run), Var(run.number(0)), Var(run.number(0))}; }) {}

  Bool is_in_use() const override { return windows_.in_launch() > 0 && is_sampling(run_); }

  void start() override {
    taken_ = 0;
    next_.start(spacing());
    next_.set(run_.integer(1), is_in_use());
    window_ = 0;
    open_window();
  }

  Real idle_until() const override { return next_.time(); }
  Bool is_due(const TimeStep& step) const override { return next_.is_due(step); }

  void observe(const AcceptedStep& accepted) override {
    take(subjects_.restrict(accepted.dense), SampleHorizon::of(accepted));
  }

  void finish(Bool has_succeeded) override {
    if_(is_in_use(), [&] {
      if_(has_succeeded, [&] {
        take(subjects_.restrict(DenseOutput::point(run_.t(), run_.y.get())), SampleHorizon::at_end(run_));
      });
      if_(has_succeeded || run_.clock.recording_start() + windows_.end_of(window_) < run_.t(),
          [&] { close_window(); });
      windows_.leave_empty(window_, [&](size_t i) {
        return boolean(run_.builder, can_be_sampled(run_.problem.summaries[i]));
      });
    });
  }

 private:
  struct SampleTotals {
    Moments moments;
    Var<Real> extreme;
    Var<Real> tangent;  // there
  };

  Real spacing() const {
    return run_.interval(run_.problem.schedule.sample_every, &SolveArguments::sample_every);
  }

  void open_window() {
    last_in_window_ =
        to_int(Type::i32, min(windows_.end_of(window_) / spacing() * (1 + abi::time_slack), most_samples));
    totals_.visit([&](SampleTotals& each, Int) {
      each.moments.clear();
      each.extreme = NAN;
      each.tangent = NAN;
    });
  }

  Bool has_kind(Int i, SummaryKind kind) const {
    std::vector<double> kinds;
    for (const derive::Summary* summary : summaries_) kinds.push_back(static_cast<double>(summary->kind));
    return (i.constant() ? run_.integer(static_cast<int>(kinds[*i.constant()])) : look_up_index(kinds, i)) ==
           static_cast<int>(kind);
  }

  bool has_tangents() const {
    return std::ranges::any_of(summaries_, [](const derive::Summary* summary) { return !!summary->tangent; });
  }

  void close_window() {
    const LocalArray<Real> results(run_.builder, run_.config.real, summaries_.size());
    totals_.visit([&](const SampleTotals& own, Int i) {
      // A summary without a tangent has the extreme itself there.
      Real result = has_tangents() ? own.tangent : own.extreme;
      for (const SummaryKind kind : {SummaryKind::mean, SummaryKind::std, SummaryKind::rms})
        result = select(has_kind(i, kind), own.moments.result(kind), result);
      results.set(i, result);
    });
    for (size_t first = 0, end = 0; first < summaries_.size(); first = end) {
      while (end < summaries_.size() && summaries_[end] == summaries_[first] + (end - first) &&
             summaries_[end]->is_hidden == summaries_[first]->is_hidden)
        ++end;
      windows_.write(window_, summaries_[first] - run_.problem.summaries.data(),
                     Vec(results).slice(first, end - first));
    }
    window_ = window_ + 1;
  }

  // Takes the samples within the horizon. A batch errs on the short side, so that the last is decided on by
  // its own time.
  void take(const DenseOutput& dense, const SampleHorizon& horizon) {
    const auto next_window = [&] {
      close_window();
      open_window();
    };
    const auto next_batch = [&] {
      const Real more = next_.intervals_to(horizon) * (1 - 0x1p-18);
      take_batch(dense, min(to_int(Type::i32, min(more, longest_batch - 1)) + 1, last_in_window_ - taken_));
      next_.set(taken_ + 1, boolean(run_.builder, true));
    };
    while_(
        run_.builder, [&] { return next_.is_within(horizon); },
        [&] { if_(taken_ >= last_in_window_, next_window, next_batch); });
  }

  void take_batch(const DenseOutput& dense, Int count) {
    const bool is_point = dense.coefficients.size() == 1;
    const Real first = is_point ? run_.number(0) : next_.theta(dense);
    const Real stride = is_point ? first : next_.spacing() * reciprocal(dense.length);
    const Vec reference = subjects_.at(dense, first),
              zeros = reference.map([&](Int) { return run_.number(0); });
    const VecVar sums(zeros), offsets(zeros), squares(zeros);
    Var<Real> theta(first);
    Var<Int> left(count);
    while_(
        run_.builder, [&] { return left > 0; },
        [&] {
          const Vec values = subjects_.at(dense, theta);
          totals_.visit([&](SampleTotals& own, Int i) {
            const Real value = values[i], offset = value - reference[i];
            sums.elements().set(i, sums.elements()[i] + value);
            offsets.elements().set(i, offsets.elements()[i] + offset);
            squares.elements().set(i, fma(offset, offset, squares.elements()[i]));
            const Real extreme =
                select(has_kind(i, SummaryKind::min), min(own.extreme, value), max(own.extreme, value));
            own.tangent = select(extreme != own.extreme, values[i + summaries_.size()], own.tangent);
            own.extreme = extreme;
          });
          theta = theta + stride;
          left = left - 1;
        });
    const Real weight = to_real(run_.config.real, count);
    totals_.visit([&](SampleTotals& own, Int i) {
      const Real offset = offsets.elements()[i];
      own.moments.add(weight, sums.elements()[i], squares.elements()[i] - offset * offset / weight);
    });
    taken_ = taken_ + count;
  }

  Run& run_;
  Windows windows_;
  std::vector<const derive::Summary*> summaries_;
  StepFunction subjects_;
  SampleTime next_;
  Var<Int> taken_;
  Var<Int> window_;
  Var<Int> last_in_window_;
  Replicated<SampleTotals> totals_;
};

}  // namespace

void add_sampled_summaries(Observers& observers, Run& run) {
  if (run.config.has(Feature::sampled_summaries) &&
      std::ranges::any_of(run.problem.summaries, can_be_sampled))
    observers.push_back(std::make_unique<SampledSummaries>(run));
}

}  // namespace odec::integrate
