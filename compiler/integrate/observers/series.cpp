#include <cmath>

#include "compiler/integrate/control/sample_time.h"
#include "compiler/integrate/step_function.h"

namespace odec::integrate {
namespace {

class SeriesObserver final : public Observer {
 public:
  explicit SeriesObserver(Run& run)
      : run_(run),
        saved_(run, derive::values_of(run.problem.series), 0, run.clock.is_paired() ? 3 : 2),
        row_(run.integer(0)),
        next_(run) {}

  Bool is_in_use() const override { return rows() > 0; }

  void start() override {
    row_ = 0;
    next_.start(run_.interval(run_.problem.schedule.save_every, &SolveArguments::save_every));
    find_time();
  }

  Real idle_until() const override { return next_.time(); }
  Bool is_due(const TimeStep& step) const override { return next_.is_due(step); }

  void observe(const AcceptedStep& accepted) override {
    const DenseOutput dense = saved_.restrict(accepted.dense);
    const SampleHorizon horizon = SampleHorizon::of(accepted);
    const auto on_short_grid = [&] {
      Var<Int> row(to_i64(row_));  // an i64 lets the addresses advance by additions
      while_(
          run_.builder, [&] { return next_.is_within(horizon) && to_int(Type::i32, row.get()) < rows(); },
          [&] {
            store(row, saved_.at(dense, next_.theta(dense)));
            row = row + 1;
            next_.next();
          });
      row_ = to_int(Type::i32, row.get());
    };
    if_(listed().is_null() && next_.can_count_to(first_row() + to_i64(rows())), on_short_grid, [&] {
      while_(
          run_.builder, [&] { return next_.is_within(horizon); },
          [&] { write(saved_.at(dense, next_.theta(dense)), has_started()); });
    });
  }

  void finish(Bool has_succeeded) override {
    if_(row_ < rows(), [&] {
      const Vec last = saved_.at(saved_.restrict(DenseOutput::point(run_.t(), run_.y.get())), run_.number(0));
      const Real until = SampleHorizon::at_end(run_).until;
      while_(
          run_.builder, [&] { return row_ < rows(); },
          [&] { write(last, has_succeeded && next_.time() <= until && has_started()); });
    });
  }

 private:
  Int rows() const { return run_.count(&SolveArguments::rows); }

  Int first_row() const { return run_.arguments[&SolveArguments::first_row]; }
  Pointer<Real> listed() const {
    return run_.arguments.pointer<Real>(&SolveArguments::save_times, Type::f64);
  }

  // Only where runs start at times of their own can a listed time lie before the start.
  Bool has_started() const {
    const bool is_shared = run_.problem.schedule.start.op() == Op::symbol;
    return is_shared ? boolean(run_.builder, true)
                     : next_.time() + run_.clock.rounding_at(next_.time()) >= run_.clock.start();
  }

  // From the row's number, so that no error adds up.
  void find_time() {
    next_.set(to_i64(row_) + first_row(), row_ < rows());
    if_(!listed().is_null(), [&] { if_(row_ < rows(), [&] { next_.set((listed() + first_row())[row_]); }); });
  }

  void store(Int row, const Vec& values) const {
    run_.store(run_.output(&SolveArguments::series), row, values.size(), 0, values);
  }

  void write(const Vec& values, Bool are_known) {
    store(row_, values.map([&](Int i) { return select(are_known, values[i], NAN); }));
    row_ = row_ + 1;
    find_time();
  }

  Run& run_;
  StepFunction saved_;
  Var<Int> row_;
  SampleTime next_;  // of that row
};

}  // namespace

void add_series(Observers& observers, Run& run) {
  if (run.config.has(Feature::series) && !run.problem.series.empty())
    observers.push_back(std::make_unique<SeriesObserver>(run));
}

}  // namespace odec::integrate
