// Solves one period again and again, and skips the periods in between that a linear model can predict; see
// numerics/orbit_extrapolation.h. The states go first. Then they are held, which makes the map of their
// tangents linear, and the tangents converge in the same way.
#include <cmath>

#include "compiler/integrate/integrator.h"
#include "compiler/integrate/steady/extent.h"
#include "compiler/numerics/orbit_extrapolation.h"

namespace odec::integrate {
namespace {

// Distances are in units of each variable's largest magnitude within a period, but at least this share of the
// largest that it ever had.
constexpr double followed_range = 1e-6;
// How far a skip may go: at first, and where the model keeps proving right to `good_prediction`.
constexpr double first_reach = 0.1, longest_reach = 0.25, reach_of_tangents = 8, good_prediction = 0.1;
// A skip spans at most so many times the periods before it.
constexpr double most_acceleration = 16;
// After a longer skip the model says nothing of the stability of where it has landed.
constexpr double local_skip = 1e-3;
// What a period changes is the solver's error, if it is within so many tolerances of the variable's swing
// or roundings of its size.
constexpr double noise_in_tolerances = 4, noise_in_roundings = 8;
// For so many periods in a row the model must see no way left to go: where it converges, and where not.
constexpr int calm_periods = 2, calm_periods_without_model = 8;
// The residual must halve within so many periods, plus this many times those that have passed.
constexpr int least_patience = 300, patience = 3;

class PeriodicSearch final : public SteadySearch {
 public:
  PeriodicSearch(Run& run, const Tolerance& tolerance)
      : run_(run),
        tolerance_(tolerance),
        states_(run.problem.differential / (run.problem.adjoint ? 1 : 1 + run.problem.perturbations.size())),
        model_(run.builder, run.config.real, run.problem.variables.size()),
        extent_(run),
        start_(run.new_vector()),
        last_end_(run.new_vector()),
        predicted_(run.new_vector()),
        peaks_(run.new_vector()),
        steps_(run.integer(0)),
        periods_(run.integer(0)),
        deadline_(run.integer(0)),
        calm_(run.integer(0)),
        spanned_(run.number(0)),
        reach_(run.number(0)),
        last_skip_(run.number(0)),
        last_residual_(run.number(0)),
        best_residual_(run.number(0)),
        has_skipped_(boolean(run.builder, false)),
        holds_states_(boolean(run.builder, false)) {}

  void load(Bool is_new) override {
    if_(
        is_new,
        [&] {
          start_.set(run_.y.get());
          peaks_.fill(run_.number(0));
          steps_ = 0;
          holds_states_ = false;
          begin();
        },
        [&] { run_.y.set(start_.get()); });
    extent_.reset(run_.y.get());
  }

  // What happens at the end of a period is the start of the next.
  Int after_step(Int phase, Int /*attempts*/) override {
    extent_.include(run_.y.get());
    const Bool ends = phase == static_cast<int>(Phase::reinitialising) &&
                      run_.clock.elapsed() >= run_.clock.elapsed_at_end();
    return select(ends, static_cast<int>(Status::ok), phase);
  }

  Int after_end(Int phase, Int steps) override {
    Var<Int> next(phase);
    if_(phase == static_cast<int>(Status::ok), [&] { next = judge(); });
    // A skip may have left the model's domain, or met an event that the solution would not.
    if_(phase > static_cast<int>(Status::ok) && phase < static_cast<int>(abi::first_mark) && has_skipped_,
        [&] {
          move_to(last_end_.get());
          model_.forget();
          reach_ = 0.25 * reach_;
          has_skipped_ = false;
          next = static_cast<int>(Phase::repeating);
        });
    steps_ = select(next == static_cast<int>(Phase::repeating), steps_ + min(steps, INT32_MAX / 2 - steps_),
                    steps_);
    return next;
  }

  Int earlier_steps() const override { return steps_; }

 private:
  void begin() {
    model_.forget();
    predicted_.fill(run_.number(0));
    periods_ = 0;
    deadline_ = least_patience;
    calm_ = 0;
    spanned_ = 0;
    reach_ = first_reach;
    last_skip_ = 0;
    last_residual_ = 0;
    best_residual_ = INFINITY;
    has_skipped_ = false;
  }

  Bool is_state(Int i) const { return i < states_; }
  // Algebraic variables follow from the others.
  Bool is_sought(Int i) const { return i < run_.problem.differential && is_state(i) != holds_states_.get(); }

  void move_to(const Vec& y) const {
    start_.set(
        y.map([&](Int i) { return select(holds_states_ && is_state(i), start_.elements()[i], y[i]); }));
  }

  Vec weights() const {
    peaks_.set(peaks_.get().map([&](Int i) { return max(peaks_.elements()[i], extent_.magnitude(i)); }));
    return peaks_.get().map([&](Int i) {
      const Real least = max(followed_range * peaks_.elements()[i], tolerance_.atol(i) / tolerance_.rtol());
      return select(is_sought(i), reciprocal(max(extent_.magnitude(i), least)), 0);
    });
  }

  Bool is_noise(const Vec& change) const {
    return all_of(change, [&](Int i) {
      return !is_sought(i) ||
             abs(change[i]) <= fma(noise_in_tolerances * tolerance_.rtol(), extent_.width(i),
                                   noise_in_roundings * epsilon(change.type()) * extent_.magnitude(i));
    });
  }

  // Skips ahead, and tells whether the period just solved is the steady one.
  Bool extrapolate() {
    const Vec from = start_.get(), to = run_.y.get(), scale = weights();
    const auto size_of = [&](const auto& element) {
      return largest_magnitude(to.map([&](Int i) { return element(i) * scale[i]; }));
    };
    const Vec change = to.map([&](Int i) { return to[i] - from[i]; });
    const Real residual = size_of([&](Int i) { return change[i]; });
    const Real surprise = size_of([&](Int i) { return change[i] - predicted_.elements()[i]; });
    reach_ = min(2 * reach_, select(surprise < good_prediction * last_residual_, run_.number(longest_reach),
                                    first_reach));
    spanned_ = spanned_ + 1;
    const OrbitExtrapolation::Skip skip = model_.skip(
        from, to, scale, select(holds_states_, reach_of_tangents, reach_), most_acceleration * spanned_);
    const Real distance = size_of([&](Int i) { return skip.point[i] - from[i]; });

    const Real wanted = run_.to_working(run_.arguments[&SolveArguments::rtol]);
    calm_ =
        select(max(distance, residual) <= max(wanted, noise_in_tolerances * tolerance_.rtol()), calm_ + 1, 0);
    const Bool is_steady =
        (is_noise(change) && last_skip_ <= local_skip) ||
        calm_ >= select(skip.converges, run_.integer(calm_periods), calm_periods_without_model);
    periods_ = periods_ + 1;
    if_(residual < 0.5 * best_residual_, [&] {
      best_residual_ = residual;
      deadline_ = least_patience + (1 + patience) * periods_;
    });
    spanned_ = spanned_ + skip.iterations;
    has_skipped_ = skip.iterations > 0;
    last_skip_ = distance;
    last_residual_ = residual;
    predicted_.set(skip.residual);
    last_end_.set(to);
    if_(!is_steady, [&] { move_to(skip.point); });
    return is_steady;
  }

  Int judge() {
    const Bool is_steady = extrapolate();
    const Bool has_tangents_left =
        boolean(run_.builder, states_ < run_.problem.differential) && !holds_states_;
    // What gains the same in every period must not grow until rounding hides that.
    const double most_spanned = 1 / (4 * noise_in_roundings * epsilon(run_.config.real));
    const Bool is_hopeless = !is_steady && (periods_ > deadline_ || spanned_ > most_spanned);
    if_(is_steady && has_tangents_left, [&] {
      holds_states_ = true;
      begin();
    });
    return select(is_steady && !has_tangents_left, static_cast<int>(Status::ok),
                  select(is_hopeless, static_cast<int>(Status::not_steady),
                         run_.integer(static_cast<int>(Phase::repeating))));
  }

  Run& run_;
  const Tolerance& tolerance_;
  size_t states_;  // the differential variables that are no tangents
  OrbitExtrapolation model_;
  Extent extent_;     // within the period
  VecVar start_;      // of the period
  VecVar last_end_;   // of the one before, from where it has skipped
  VecVar predicted_;  // what the period should change
  VecVar peaks_;
  Var<Int> steps_;
  Var<Int> periods_;  // that were solved
  Var<Int> deadline_;
  Var<Int> calm_;
  Var<Real> spanned_;  // periods, with those that were skipped
  Var<Real> reach_;
  Var<Real> last_skip_;
  Var<Real> last_residual_;
  Var<Real> best_residual_;
  Var<Bool> has_skipped_;
  Var<Bool> holds_states_;
};

}  // namespace

std::unique_ptr<SteadySearch> make_periodic_search(Run& run, const Tolerance& tolerance) {
  return std::make_unique<PeriodicSearch>(run, tolerance);
}

}  // namespace odec::integrate
