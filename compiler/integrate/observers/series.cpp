#include <cmath>

#include "compiler/integrate/observer.h"
#include "compiler/integrate/step_function.h"

namespace odec::integrate {
namespace {

class SeriesObserver final : public Observer {
 public:
  explicit SeriesObserver(Run& run)
      : run_(run),
        saved_(run, derive::values_of(run.problem.series), 0, 2),
        row_(run.integer(0)),
        time_(run.time(0)) {}

  Bool is_in_use() const override { return rows() > 0; }

  void start() override {
    row_ = 0;
    find_time();
  }

  Real idle_until() const override { return time_; }

  void observe(const AcceptedStep& accepted) override {
    const DenseOutput dense = saved_.restrict(accepted.dense);
    const Real until = accepted.samples_until;
    while_(
        run_.builder, [&] { return time_ < until; },
        [&] { write(saved_.at(dense, run_.theta_at(dense, time_)), has_started()); });
  }

  void finish(Bool has_succeeded) override {
    if_(row_ < rows(), [&] {
      const Vec last = saved_.at(saved_.restrict(DenseOutput::point(run_.t(), run_.y.get())), run_.number(0));
      const Real until = run_.t() + run_.clock.output_slack();
      while_(
          run_.builder, [&] { return row_ < rows(); },
          [&] { write(last, has_succeeded && time_ <= until && has_started()); });
    });
  }

 private:
  Int rows() const { return run_.count(&SolveArguments::rows); }

  // Only where runs start at times of their own can a listed time lie before the start.
  Bool has_started() const {
    const bool is_shared = run_.problem.schedule.start.op() == Op::symbol;
    return is_shared ? boolean(run_.builder, true)
                     : time_ + run_.clock.rounding_at(time_) >= run_.clock.start();
  }

  // From the row's number, so that no error adds up.
  void find_time() {
    const Pointer<Real> listed = run_.arguments.pointer<Real>(&SolveArguments::save_times, Type::f64);
    const Int first = run_.arguments[&SolveArguments::first_row];
    const Real number = to_real(Type::f64, row_) + to_real(Type::f64, first);
    time_ = select(row_ < rows(),
                   fma(number, run_.interval(run_.problem.schedule.save_every, &SolveArguments::save_every),
                       run_.clock.recording_start()),
                   INFINITY);
    if_(!listed.is_null(), [&] { if_(row_ < rows(), [&] { time_ = (listed + first)[row_]; }); });
  }

  void write(const Vec& values, Bool are_known) {
    run_.store(run_.output(&SolveArguments::series), row_, values.size(), 0,
               values.map([&](Int i) { return select(are_known, values[i], NAN); }));
    row_ = row_ + 1;
    find_time();
  }

  Run& run_;
  StepFunction saved_;
  Var<Int> row_;
  Var<Real> time_;  // of that row; infinity after the last
};

}  // namespace

void add_series(Observers& observers, Run& run) {
  if (run.config.has(Feature::series) && !run.problem.series.empty())
    observers.push_back(std::make_unique<SeriesObserver>(run));
}

}  // namespace odec::integrate
