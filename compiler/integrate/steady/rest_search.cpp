// The rest point is found by following the solution, so it is the one that is approached, and keeps whatever
// is conserved. An implicit method's steps grow geometrically as it comes near. The run's end is moved on by
// a factor each time that it is reached, so that all checks which look at the end work as in any run.
#include <cmath>

#include "compiler/integrate/integrator.h"
#include "compiler/integrate/steady/extent.h"
#include "compiler/integrate/steady/rest_test.h"

namespace odec::integrate {
namespace {

// Growth without bound also ends with rates that rounding explains. So since the last end, no variable may
// have moved by more than this share of its largest magnitude.
constexpr double most_movement = 0.01;
// Of its largest magnitude: what a decayed variable is uncertain by, however deep the run's tolerance.
constexpr double floor_of_peak = 1e-15;
// A run that fails after growing by this much has blown up.
constexpr double escape = 1e9;

// Oscillations are told by the variables' extents in windows of attempts, each as long as all before it.
constexpr int first_window = 2048;
// Where other variables still drift, they may yet end the oscillation, and get so many windows for that.
constexpr int windows_of_patience = 5;

// Rounding lets a conserved sum drift, and the drift can outweigh the rates of its smaller members, which
// then never pass the test. It also stops the steps from growing. So a run is at rest too if it takes this
// many attempts towards one end, which are long but move it by only a few tolerances each. That is more than
// a run takes that is searched for growing modes with care.
constexpr int stalled_attempts = 768;
constexpr double drift_per_attempt = 10, long_step_in_first_lengths = 100;

double longest_search(Type type) { return type == Type::f32 ? 1e30 : 1e100; }

class RestSearch final : public SteadySearch {
 public:
  RestSearch(Run& run, const RightHandSide& rhs, const Tolerance& tolerance)
      : run_(run),
        tolerance_(tolerance),
        test_(run, rhs),
        window_(run),
        last_window_(run),
        peaks_(run.new_vector()),
        at_last_end_(run.new_vector()),
        calmest_(run.new_vector()),
        last_movement_(run.number(0)),
        calm_since_(run.integer(0)),
        attempts_(run.integer(0)),
        stall_check_(run.integer(0)),
        last_end_(run.time(0)),
        has_stalled_(boolean(run.builder, false)),
        first_length_(run.time(0)),
        first_size_(run.number(0)),
        window_end_(run.integer(0)),
        recurrences_(run.integer(0)),
        looked_at_rest_(boolean(run.builder, false)) {
    run.clock.open_end();
  }

  // A new run ends at once, and starts over when its time scale is known.
  void load(Bool is_new) override {
    const Vec y = run_.y.get();
    first_length_ = select(is_new, 0, first_length_);
    run_.clock.move_end(run_.clock.start() + first_length_);
    window_.reset(y);
    last_window_.reset(y);
    peaks_.fill(run_.number(0));
    at_last_end_.set(y);
    last_movement_ = INFINITY;
    calm_since_ = -1;
    attempts_ = 0;
    stall_check_ = INT32_MAX;
    has_stalled_ = false;
    first_size_ = max(largest_magnitude(y), 1);
    window_end_ = first_window;
    recurrences_ = 0;
    looked_at_rest_ = false;
  }

  Int after_step(Int phase, Int attempts) override {
    Var<Int> next(phase);
    window_.include(run_.y.get());
    if_(attempts >= window_end_, [&] {
      next = select(oscillates(attempts), static_cast<int>(Status::not_steady), phase);
      peaks_.set(peaks());
      last_window_.assign(window_);
      window_.reset(run_.y.get());
      window_end_ = attempts + min(attempts, INT32_MAX - attempts);
    });
    attempts_ = attempts;
    if_(attempts >= stall_check_ && calm_since_ >= 0, [&] {
      stall_check_ = INT32_MAX;
      const Real shortest = long_step_in_first_lengths * test_.first_length(run_.t(), run_.y.get());
      has_stalled_ = has_only_drifted() && run_.t() - last_end_ > stalled_attempts * shortest;
      if_(has_stalled_, [&] {
        run_.y.set(calmest_.get());
        next = static_cast<int>(Status::ok);
      });
    });
    return next;
  }

  Int after_end(Int phase, Int /*steps*/) override {
    const auto is = [&](Status status) { return phase == static_cast<int>(status); };
    const Bool has_blown_up =
        (is(Status::not_finite) || is(Status::step_too_small)) && largest_of(peaks()) > escape * first_size_;
    Var<Int> next(select(has_blown_up || is(Status::max_steps), static_cast<int>(Status::not_steady), phase));
    if_(is(Status::ok), [&] { next = judge(); });
    return next;
  }

  Int earlier_steps() const override { return run_.integer(0); }

  Vec uncertainties() const override {
    const Vec y = run_.y.get(), floors = this->floors();
    return y.map(
        [&](Int i) { return select(RestTest::has_decayed(y[i], floors[i]), max(floors[i], abs(y[i])), 0); });
  }

 private:
  Vec peaks() const {
    return peaks_.get().map([&](Int i) { return max(peaks_.elements()[i], window_.magnitude(i)); });
  }

  Vec floors() const {
    const Vec largest = peaks();
    return largest.map(
        [&](Int i) { return max(floor_of_peak * largest[i], RestTest::floor_for(tolerance_.atol(i))); });
  }

  // An extent recurs if, at its pace, it would not change by its own width within the budget of steps.
  Bool oscillates(Int attempts) {
    constexpr double least_share = 1e-6, most_share = 0.1;
    const Vec y = run_.y.get(), weights = tolerance_.weights(y, y);
    const Real spent =
        to_real(y.type(), attempts) / to_real(y.type(), run_.count(&SolveArguments::max_steps));
    const Real share = min(max(spent, least_share), most_share);
    const auto recurs = [&](Int i) {
      return abs(window_.low(i) - last_window_.low(i)) + abs(window_.high(i) - last_window_.high(i)) <=
             share * window_.width(i);
    };
    const Bool any_recurs =
        !all_of(y, [&](Int i) { return !recurs(i) || window_.width(i) * weights[i] <= 1; });
    recurrences_ = select(any_recurs, recurrences_ + 1, 0);
    return any_recurs && (recurrences_ >= windows_of_patience || all_of(y, recurs));
  }

  // In tolerances.
  Real distance_from(const VecVar& earlier) const {
    const Vec y = run_.y.get(), weights = tolerance_.weights(y, earlier.get());
    return largest_magnitude(y.map([&](Int i) { return (y[i] - earlier.elements()[i]) * weights[i]; }));
  }

  Bool has_only_drifted() const {
    return distance_from(calmest_) <= drift_per_attempt * to_real(run_.config.real, attempts_ - calm_since_);
  }

  void note_calm() {
    const Real movement = distance_from(at_last_end_);
    if_(calm_since_ >= 0 && !has_only_drifted(), [&] { calm_since_ = -1; });
    if_(movement <= 1 && (calm_since_ < 0 || movement < last_movement_), [&] {
      calmest_.set(run_.y.get());
      calm_since_ = attempts_;
    });
    last_movement_ = movement;
    last_end_ = run_.t();
    stall_check_ = attempts_ + min(INT32_MAX - attempts_, stalled_attempts);
  }

  Int judge() {
    const Vec y = run_.y.get(), largest = peaks();
    const Bool looks_at_rest = test_.is_at_rest(run_.t(), y, floors());
    const Bool has_stayed = all_of(y, [&](Int i) {
      return abs(y[i] - at_last_end_.elements()[i]) <= fma(most_movement, largest[i], tolerance_.atol(i));
    });
    const Real start = run_.clock.start(), length = run_.clock.end() - start;
    const Bool is_first = first_length_ == 0, is_steady = (looks_at_rest && has_stayed) || has_stalled_;
    const Bool is_hopeless = length > longest_search(y.type()) || (looks_at_rest && looked_at_rest_);
    looked_at_rest_ = looks_at_rest;
    note_calm();
    at_last_end_.set(y);
    if_(is_first, [&] {
      constexpr double least_roundings = 1024;
      first_length_ = max(test_.first_length(run_.t(), y), least_roundings * run_.clock.rounding_at(start));
    });
    run_.clock.move_end(select(is_steady, INFINITY, fma(RestTest::lengthening, length, start)));

    const Phase going_on = run_.problem.has_breakpoints() ? Phase::reinitialising : Phase::stepping;
    return select(is_steady, static_cast<int>(Status::ok),
                  select(is_hopeless, static_cast<int>(Status::not_steady),
                         select(is_first, static_cast<int>(Phase::repeating),
                                run_.integer(static_cast<int>(going_on)))));
  }

  Run& run_;
  const Tolerance& tolerance_;
  RestTest test_;
  Extent window_;
  Extent last_window_;
  VecVar peaks_;  // before the present window
  VecVar at_last_end_;
  VecVar calmest_;  // the latest end at which the run had all but stopped moving, before any drift
  Var<Real> last_movement_;
  Var<Int> calm_since_;  // the attempts until then, or -1
  Var<Int> attempts_;
  Var<Int> stall_check_;
  Var<Real> last_end_;
  Var<Bool> has_stalled_;
  Var<Real> first_length_;
  Var<Real> first_size_;
  Var<Int> window_end_;
  Var<Int> recurrences_;  // windows in a row
  Var<Bool> looked_at_rest_;
};

}  // namespace

std::unique_ptr<SteadySearch> make_rest_search(Run& run, const RightHandSide& rhs,
                                               const Tolerance& tolerance) {
  return std::make_unique<RestSearch>(run, rhs, tolerance);
}

}  // namespace odec::integrate
