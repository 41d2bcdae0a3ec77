// Visits a run's rows of observations: it adds up the log-likelihood and its derivatives, and writes the
// predictions.
#include <cmath>

#include "compiler/integrate/observation_rows.h"
#include "compiler/integrate/observer.h"
#include "compiler/integrate/observers/windows.h"

namespace odec::integrate {
namespace {

std::vector<Expr> terms_of(const derive::Problem& problem) {
  std::vector<Expr> terms;
  for (const derive::Summary& summary : problem.summaries)
    if (summary.term) terms.push_back(summary.term);
  return terms;
}

// The terms are f64 in either precision, since those of large counts nearly cancel.
class Likelihood {
 public:
  explicit Likelihood(Run& run)
      : run_(run),
        windows_(run),
        terms_(run.environment, terms_of(run.problem),
               {.arguments = {run.problem.symbols(), run.problem.observations.cells},
                .calls = 2,
                .result = Type::f64}),
        sums_(run.builder, Type::f64, terms_of(run.problem).size()),
        window_(run.integer(0)) {}

  void start() {
    sums_.fill(run_.time(0));
    window_ = 0;
  }

  void add(const ObservationRows& rows, const Vec& y) {
    while_(run_.builder, [&] { return has_window_ended(rows.time()); }, [&] { close_window(); });
    const Vec terms = terms_(rows.time(), {y, rows.cells()}), sums = sums_.get();
    sums_.set(sums.map([&](Int i) { return sums[i] + terms[i]; }));
  }

  // The window of the run's last instant has a value only if the run `is_complete`.
  void finish(Bool is_complete) {
    Var<Bool> goes_on(window_ < windows_.in_launch());
    while_(
        run_.builder, [&] { return goes_on && (is_complete || has_window_ended(run_.t())); },
        [&] {
          goes_on = has_window_ended(run_.t());
          close_window();
        });
    windows_.leave_empty(window_, [&](size_t i) {
      return boolean(run_.builder, static_cast<bool>(run_.problem.summaries[i].term));
    });
  }

 private:
  Bool has_window_ended(Real time) const {
    return run_.clock.recording_start() + windows_.end_of(window_) <= time + run_.clock.rounding_at(time);
  }

  void close_window() {
    size_t sum = 0;
    for (size_t i = 0; i < run_.problem.summaries.size(); ++i)
      if (run_.problem.summaries[i].term)
        windows_.write(window_, i, Vec(run_.builder, Type::f64, {sums_.elements()[sum++]}));
    sums_.fill(run_.time(0));
    window_ = window_ + 1;
  }

  Run& run_;
  Windows windows_;
  Formula terms_;
  VecVar sums_;
  Var<Int> window_;
};

class ObservationObserver final : public Observer {
 public:
  explicit ObservationObserver(Run& run) : run_(run), rows_(run) {
    if (!terms_of(run.problem).empty()) likelihood_.emplace(run);
    if (run.problem.observations.observing == model::Observing::predictions)
      saved_.emplace(run.formula(derive::values_of(run.problem.series), 2));
  }

  Bool is_in_use() const override { return boolean(run_.builder, true); }

  void start() override {
    if (likelihood_) likelihood_->start();
    rows_.move_to(rows_.table().begin);
    skip_while([&] { return rows_.is_before_recording(); });
  }

  Real idle_until() const override { return rows_.time(); }

  void observe(const AcceptedStep& accepted) override {
    while_(
        run_.builder, [&] { return rows_.time() < accepted.samples_until; },
        [&] { take(accepted.dense.at(run_.theta_at(accepted.dense, rows_.time()))); });
  }

  void finish(Bool has_succeeded) override {
    const Real slack = run_.clock.output_slack();
    while_(
        run_.builder, [&] { return has_succeeded && rows_.time() <= run_.t() + slack; },
        [&] { take(run_.y.get()); });
    // A run that stops before its data do must not look like a good fit.
    if (likelihood_) likelihood_->finish(has_succeeded && rows_.time() > run_.clock.end() + slack);
    if (saved_) skip_while([&] { return rows_.row() < rows_.table().end; });
  }

 private:
  void take(const Vec& y) {
    if (likelihood_) likelihood_->add(rows_, y);
    predict([&] { return (*saved_)(rows_.time(), y); });
    rows_.move_to(rows_.row() + 1);
  }

  void skip_while(const std::function<Bool()>& holds) {
    while_(run_.builder, holds, [&] {
      predict([&] {
        return generate(run_.builder, run_.config.real, run_.problem.series.size(),
                        [&](Int) { return run_.number(NAN); });
      });
      rows_.move_to(rows_.row() + 1);
    });
  }

  void predict(const std::function<Vec()>& compute) const {
    if (!saved_) return;
    const Pointer<Real> predictions = run_.output(&SolveArguments::predictions);
    if_(!predictions.is_null(), [&] {
      const Int column = TimeTableView(run_, abi::prediction_table, 0).begin + rows_.place_in_file() -
                         run_.count(&SolveArguments::first_prediction);
      const Int stride = run_.arguments[&SolveArguments::prediction_stride];
      const Vec values = compute();
      each(run_.builder, values.size(),
           [&](Int i) { (predictions + to_i64(i) * stride).store(column, values[i]); });
    });
  }

  Run& run_;
  ObservationRows rows_;
  std::optional<Likelihood> likelihood_;
  std::optional<Formula> saved_;
};

}  // namespace

void add_observations(Observers& observers, Run& run) {
  if (run.problem.observations.observing != model::Observing::none)
    observers.push_back(std::make_unique<ObservationObserver>(run));
}

}  // namespace odec::integrate
