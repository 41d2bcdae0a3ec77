#include "compiler/integrate/integrator.h"

#include <cmath>

#include "compiler/integrate/steady/handover.h"

namespace odec::integrate {
namespace {

// Between two looks at whether the launch is cancelled.
constexpr int most_fixed_steps_at_once = 4096;
// The residual of a constraint can spoil a step however short it is, so the constraints are solved again
// after this many rejections. It is a power of 2.
constexpr int rejections_per_reinitialisation = 8;
// A crossing within this share of a step has made next to no progress.
constexpr double early_crossing = 1.0 / 64;
// A step that crosses before this share has been mostly wasted, and the next must not be longer.
constexpr double wasteful_crossing = 0.5;
// Of a step that crossed early, and of the time to a crossing that the next step is to end just past.
constexpr double shrinkage_if_early = 0.25, just_past = 1.25;
// Fixed steps stop ending at switches after this many early crossings in a row that assign nothing, which
// lets them slide along a switch.
constexpr int most_idle_crossings = 4;

Observers make_observers(Run& run, const Tolerance& tolerance) {
  Observers observers;
  add_series(observers, run);
  add_continuous_summaries(observers, run, tolerance);
  add_sampled_summaries(observers, run);
  add_observations(observers, run);
  add_combinations(observers, run);
  return observers;
}

Real samples_until(const Clock& clock, const TimeStep& step, Bool may_end_at_jump) {
  return select(may_end_at_jump, step.end - clock.rounding_at(step.end),
                clock.first_time_after(step.elapsed));
}

}  // namespace

Integrator::Integrator(Builder& builder, const derive::Problem& problem, const KernelConfig& config)
    : run_(builder, problem, config),
      past_(problem.delays.empty() ? nullptr : std::make_unique<PastReader>(run_)),
      rhs_(run_),
      discontinuities_(run_, past_.get()),
      tolerance_(run_, rhs_),
      dae_(run_, tolerance_),
      observers_(make_observers(run_, tolerance_)),
      stepper_(make_stepper({run_, rhs_, tolerance_, is_interpolated()})),
      control_(run_, tolerance_),
      singular_start_(run_, rhs_, tolerance_),
      steady_(make_steady_search(run_, rhs_, tolerance_)),
      final_(run_.formula(derive::values_of(problem.final), 1)),
      phase_(run_.integer(static_cast<int>(Phase::vacant))),
      steps_(run_.integer(0)),
      attempts_(run_.integer(0)),
      may_run_fixed_steps_(boolean(builder, true)),
      idle_crossings_(run_.integer(0)) {
  if (config.method.is_adaptive() && tolerance_.follows_variables()) decays_.emplace(run_, rhs_, tolerance_);
  if (past_) delays_.emplace(run_, *past_, tolerance_);
  if (CompensatedSteps::serves(config)) compensation_.emplace(run_);
  if (config.marks.contains(Status::stiff)) stiffness_.emplace(run_, rhs_, tolerance_);
  if (config.method.is_implicit() && config.method.is_adaptive())
    growing_modes_.emplace(run_, rhs_, tolerance_);
}

Bool Integrator::is_marked() const {
  return run_.config.marks.empty() ? boolean(run_.builder, false)
                                   : phase_ >= static_cast<int>(abi::first_mark);
}

Bool Integrator::is_interpolated() const {
  Bool is_read = boolean(run_.builder, discontinuities_.switches().watches_state() || past_);
  is_read = is_read || boolean(run_.builder, run_.problem.adjoint != nullptr);
  for (const auto& observer : observers_) is_read = is_read || observer->is_in_use();
  if (run_.config.has(Feature::carry)) is_read = is_read || run_.arguments[&SolveArguments::windows] < 0;
  return is_read;
}

void Integrator::notify(const std::function<void(Observer&)>& visit) const {
  run_.if_recording([&] {
    for (const auto& observer : observers_) visit(*observer);
  });
  if (tape_) visit(*tape_);
}

Real Integrator::observers_idle_until() const {
  if (tape_) return tape_->idle_until();
  std::optional<Real> time;
  for (const auto& observer : observers_)
    time = time ? min(*time, observer->idle_until()) : observer->idle_until();
  return select(discontinuities_.is_hidden(), INFINITY, time.value_or(run_.time(INFINITY)));
}

Bool Integrator::is_observed(const TimeStep& step) const {
  if (tape_ || !run_.clock.is_paired()) return step.end >= observers_idle_until();
  Bool is_due = boolean(run_.builder, false);
  for (const auto& observer : observers_) is_due = is_due || observer->is_due(step);
  return is_due;
}

void Integrator::load(Bool is_granted, Int index) {
  const Bool repeats =
      growing_modes_ || decays_ || steady_ ? is(Phase::repeating) : boolean(run_.builder, false);
  if_(is_granted || repeats, [&] {
    run_.index = select(repeats, run_.index, index);
    if (growing_modes_) growing_modes_->load(repeats);
    if (decays_) tolerance_.load(repeats);
    load_inputs();
    if (steady_) steady_->load(!repeats);
    if (run_.config.leg.role != Leg::Role::after_warmup) return;
    Handover(run_).take(run_.y);
    enter_if(Handover(run_).status() != static_cast<int>(Status::ok), Status::bad_input);
  });
}

void Integrator::load_inputs() {
  const derive::Problem& problem = run_.problem;
  std::vector<Expr> wanted;
  for (const derive::Variable& variable : problem.variables) wanted.push_back(variable.initial);
  Expr is_valid = problem.graph->constant(1);
  for (const Expr requirement : problem.requirements)
    is_valid = apply(Op::logical_and, is_valid, requirement);
  wanted.insert(wanted.end(), {problem.schedule.start, is_valid});

  const auto [inputs, are_finite] = run_.read_run_inputs();
  const Vec values = run_.environment.load(inputs, wanted);
  const size_t size = problem.variables.size();
  run_.y.set(
      generate(run_.builder, run_.config.real, size, [&](Int i) { return run_.to_working(values[i]); }));
  run_.clock.reset(values[size]);
  phase_ = select(are_finite && values[size + 1] != 0, run_.integer(static_cast<int>(Phase::starting)),
                  static_cast<int>(Status::bad_input));
}

void Integrator::service() {
  if_(is(Phase::starting) || is(Status::bad_input), [&] {
    steps_ = 0;
    attempts_ = 0;
    may_run_fixed_steps_ = true;
    idle_crossings_ = 0;
    tolerance_.start(run_.y.get());
    discontinuities_.start();
    notify(&Observer::start);
    if (delays_) delays_->start();
    if (decays_) decays_->start();
    if (stiffness_) stiffness_->start();
    if (growing_modes_) growing_modes_->start();
  });
  if_(run_.problem.has_restarts() ? is(Phase::starting) || is(Phase::reinitialising) : is(Phase::starting),
      [&] { reinitialise(); });
  if (!stiffness_) return;
  if_(is(Phase::suspected_stiff), [&] {
    phase_ = static_cast<int>(Phase::stepping);
    enter_if(attempts_ >= run_.count(&SolveArguments::max_steps), Status::max_steps);
    enter_if(stiffness_->examine(attempts_, steps_, control_.length()), Status::stiff);
  });
}

void Integrator::reinitialise() {
  std::optional<RegimenTable>& regimen = discontinuities_.regimen();
  if (regimen) regimen->arrive(tolerance_);
  run_.clock.restart();
  const Bool is_start = run_.problem.has_restarts() ? is(Phase::starting) : boolean(run_.builder, true);
  const auto on_fire = [&](Int event, bool assigns) {
    if (assigns) idle_crossings_ = 0;
    if_(!discontinuities_.is_hidden(),
        [&] { notify([&](Observer& observer) { observer.note_event(event); }); });
  };
  const auto on_jump = [&](Side side) {
    if_(!discontinuities_.is_hidden(),
        [&] { notify([&](Observer& observer) { observer.note_jump(side); }); });
  };
  phase_ =
      discontinuities_.reinitialise({[&] { return dae_.initialise(); }, on_fire, on_jump,
                                     [&] { notify(&Observer::note_firing); }, [&] { idle_crossings_ = 0; }},
                                    run_.integer(static_cast<int>(Phase::stepping)));
  if (regimen) phase_ = regimen->ending(phase_);

  singular_start_.step_off();
  const Vec y = run_.y.get(), slope = stepper_->restart(run_.t(), y);
  tolerance_.follow(y);
  if_(is_start, [&] { control_.start(y, slope); });
  control_.restart();
  if (compensation_) compensation_->restart();
  if (decays_) decays_->restart();
  if (delays_) enter_if(delays_->looks_ahead(), Status::bad_input);
  enter_if(is(Phase::stepping) && run_.clock.is_at_end(), Status::ok);
  enter_if(is(Phase::stepping) && !is_finite(y), Status::not_finite);
}

bool Integrator::can_run_fixed_steps() const {
  const Method& method = run_.config.method;
  return !method.is_adaptive() && !method.is_implicit() && !past_ &&
         !discontinuities_.switches().watches_state() && !run_.problem.lyapunov.decay;
}

int Integrator::steps_at_once() const { return can_run_fixed_steps() ? most_fixed_steps_at_once : 1; }

// The fixed steps before the next thing that happens are taken in a bare loop. If they go wrong, they are
// taken again one by one, to find out when.
void Integrator::run_fixed_steps() {
  const Real dt = run_.arguments[&SolveArguments::dt];
  const Real free_time = min(discontinuities_.limit(), observers_idle_until()) - run_.t();
  // The margin leaves a step that ends right on that time to the careful loop.
  constexpr double margin = 0.01;
  const Int free_steps = to_int(Type::i32, max(min(free_time / dt - margin, most_fixed_steps_at_once), 0));
  const Int count = min(free_steps, run_.count(&SolveArguments::max_steps) - attempts_ - 1);
  const Int first = control_.grid_steps();
  if_(may_run_fixed_steps_ && count > 0 &&
          abs(run_.t() - control_.grid_time(first)) <= run_.clock.rounding_at(run_.t()),
      [&] {
        const Real h = run_.to_working(dt);
        const VecVar y(run_.y.get());
        Var<Int> step(first);
        while_(
            run_.builder, [&] { return step < first + count; },
            [&] {
              const TimeStep interval{control_.grid_time(step), control_.grid_time(step + 1), h};
              const Trial trial = stepper_->attempt(
                  interval.start, y.get(),
                  {h, [&](Real) { return interval; }, control_.is_fixed(), steps_ + (step - first)});
              trial.commit();
              y.set(trial.y);
              step = step + 1;
            });
        may_run_fixed_steps_ = is_finite(y.get());
        if_(
            may_run_fixed_steps_,
            [&] {
              run_.y.set(y.get());
              run_.clock.reset(control_.grid_time(first + count));
              control_.skip_grid_steps(count);
              steps_ = steps_ + count;
              attempts_ = attempts_ + count;
            },
            [&] { stepper_->restart(run_.t(), run_.y.get()); });
      });
}

void Integrator::step() {
  if (can_run_fixed_steps()) run_fixed_steps();
  if (growing_modes_) control_.cap(growing_modes_->longest_step());
  if (delays_) control_.cap(delays_->begin_attempt());
  const Vec y = run_.y.get();
  const StepRequest request = control_.request(discontinuities_.limit(), steps_);
  Trial trial =
      stepper_->attempt(run_.t(), y, compensation_ ? compensation_->with_exact_length(request) : request);
  if (!delays_) return conclude(trial, y);
  if_(
      delays_->settle(trial, y, control_.is_fixed()), [&] { conclude(trial, y); },
      [&] { control_.repeat(trial); });
  enter_if(past_->history().is_outgrown(), Status::history_full);
}

void Integrator::conclude(const Trial& trial, const Vec& y) {
  const StepControl::Verdict verdict = control_.judge(trial, y);
  attempts_ = attempts_ + 1;
  if_(verdict.is_accepted, [&] { advance(trial); });
  if (run_.problem.has_constraints())
    enter_if(!verdict.is_accepted && ((attempts_ - steps_) & (rejections_per_reinitialisation - 1)) == 0,
             Phase::reinitialising);
  // An implicit method may well get past what stops an explicit one.
  phase_ = select(verdict.has_failed,
                  stiffness_ ? run_.integer(static_cast<int>(Status::stiff)) : verdict.cause, phase_);
  review();
}

void Integrator::check_stability() {
  if (growing_modes_)
    if_(is(Phase::searching) || (is(Status::ok) && !control_.is_fixed()), [&] {
      enter_if(is(Phase::searching), Phase::stepping);
      enter_if(growing_modes_->search(steps_), Phase::repeating);
    });
  if (steady_) if_(is_over(), [&] { phase_ = steady_->after_end(phase_, steps_); });
}

void Integrator::review() {
  const Bool is_spent = attempts_ >= run_.count(&SolveArguments::max_steps);
  if (run_.problem.has_restarts())
    enter_if(is_spent && is(Phase::reinitialising) && run_.t() < run_.clock.end(), Status::max_steps);
  if (growing_modes_)
    enter_if(
        is(Phase::stepping) && !is_spent && !control_.is_fixed() && growing_modes_->is_search_due(steps_),
        Phase::searching);
  if (!stiffness_) return enter_if(is_spent && is(Phase::stepping), Status::max_steps);
  if_(attempts_ >= stiffness_->next_review() && is(Phase::stepping),
      [&] { enter_if(stiffness_->review(attempts_), Phase::suspected_stiff); });
}

// Ends the step at its first zero crossing.
AcceptedStep Integrator::cross(const Trial& trial, const VecVar& y, TimeStep& taken) {
  const DenseOutput dense = trial.interpolant();
  const RootFinder::Crossing crossing = discontinuities_.switches().first_crossing(dense);
  // Where the stages went on with another formula, they may have seen nothing of the part before the
  // crossing. Unless that is most of the step, the step ends where it began, and the next goes just past the
  // crossing.
  // A Taylor series has no stages.
  const Real before_crossing = crossing.theta * dense.length;
  const Bool is_void = boolean(run_.builder, run_.problem.has_unheld_switches &&
                                                 run_.config.method.family != Family::taylor) &&
                       !control_.is_fixed() && crossing.is_found && crossing.theta < wasteful_crossing &&
                       before_crossing > run_.to_working(run_.clock.finest_step()) &&
                       !control_.is_shortest(dense.length);
  const Real theta = select(is_void, 0, crossing.theta);
  const Bool may_cut = boolean(run_.builder, run_.problem.noises.empty()) &&
                       !(control_.is_fixed() && idle_crossings_ >= most_idle_crossings);
  const Bool cuts = crossing.is_found && may_cut;
  const Bool is_early = crossing.theta < early_crossing;
  idle_crossings_ = select(cuts && is_early, idle_crossings_ + 1, 0);
  Var<Real> theta_end(run_.number(1)), end(taken.end), elapsed(taken.elapsed);
  if_(cuts, [&] {
    y.set(trial.value_at ? trial.value_at(theta) : dense.at(theta));
    theta_end = theta;
    discontinuities_.arrive(dense, theta);
    end = min(dense.time_at(theta), taken.end);
    elapsed = min(run_.clock.elapsed() + to_f64(dense.length * theta), taken.elapsed);
    // Just after a switch, a long step's interpolant can miss a small rebound or a fast transient, and so
    // cross where the solution does not. Early crossings bring the step down to their own scale.
    const Bool can_shrink = is_early && dense.length > run_.to_working(run_.clock.finest_step());
    if_(crossing.theta < wasteful_crossing,
        [&] { control_.cap(select(can_shrink, shrinkage_if_early * dense.length, dense.length)); });
    if_(is_void, [&] { control_.cap(just_past * before_crossing); });
  });
  enter_if(crossing.is_found, Phase::reinitialising);
  // A switch that reads the time must be given the very time at which it was seen to have changed.
  const Bool needs_time =
      boolean(run_.builder, discontinuities_.switches().reads_time()) || control_.is_fixed();
  taken.is_pinned = select(cuts, needs_time, taken.is_pinned);
  taken.end = end;
  taken.elapsed = elapsed;
  return {dense, theta_end, end, samples_until(run_.clock, taken, cuts || taken.is_pinned)};
}

void Integrator::advance(const Trial& trial) {
  TimeStep taken = trial.step;
  const auto observe = [&](const std::function<AcceptedStep()>& accepted) {
    if (observers_.empty() && !tape_) return;
    if_(is_observed(taken), [&] {
      const AcceptedStep seen = accepted();
      notify([&](Observer& observer) { observer.observe(seen); });
    });
  };
  Vec y = compensation_ ? compensation_->advance(trial) : trial.y;
  if (discontinuities_.switches().watches_state()) {
    const VecVar reached(y);
    AcceptedStep accepted = cross(trial, reached, taken);
    observe([&] { return accepted; });
    y = reached.get();
  } else {
    observe([&] {
      return AcceptedStep{trial.interpolant(), run_.number(1), taken.end,
                          samples_until(run_.clock, taken, taken.is_pinned)};
    });
  }

  const Bool needs_depth =
      decays_ ? decays_->needs_deeper_tolerance(trial.step, run_.y.get(), trial.y) && !control_.is_fixed()
              : boolean(run_.builder, false);
  trial.commit();
  if (past_) past_->history().accept_draft();
  run_.y.set(y);
  run_.clock.advance(taken.length, taken.elapsed, taken.is_pinned);
  run_.clock.pin_if(taken.is_pinned, taken.end);
  dae_.project();
  tolerance_.follow(y);
  control_.arrive(taken.end);
  if (growing_modes_) growing_modes_->note_step(trial.step.length, trial.step.is_short);
  steps_ = steps_ + 1;
  if (run_.problem.has_restarts())
    enter_if(discontinuities_.is_due(), Phase::reinitialising);
  else
    enter_if(run_.clock.is_paired() ? taken.is_pinned : run_.clock.is_at_end(), Status::ok);
  if (delays_) {
    if_(delays_->was_slow(), [&] { control_.cap(trial.step.length); });
    enter_if(delays_->looks_ahead(), Status::bad_input);
  }
  if (steady_) phase_ = steady_->after_step(phase_, attempts_);
  if_(needs_depth, [&] {
    tolerance_.deepen();
    phase_ = static_cast<int>(Phase::repeating);
  });
}

void Integrator::retire() {
  const Handover handover(run_);
  enter_if(has_succeeded() && !is_finite(run_.y.get()), Status::not_finite);
  if (steady_) steps_ = steps_ + steady_->earlier_steps();
  if (run_.config.leg.role == Leg::Role::warmup) {
    enter_if(is(Status::stopped), Status::not_steady);
    handover.leave_outcome(phase_, steps_);
    // The pass after it finds its runs by their mark.
    if (run_.config.leg.replaces_reverse_mode) enter_if(!is_marked(), left_to_forward_mode);
    run_.arguments.pointer<Int>(&SolveArguments::status, Type::i8).store(run_.index, phase_);
    return handover.leave(run_.y.get());
  }
  if (run_.config.leg.role == Leg::Role::after_warmup) {
    phase_ = select(handover.status() == static_cast<int>(Status::ok), phase_, handover.status());
    steps_ = steps_ + handover.steps();
    attempts_ = attempts_ + handover.steps();
  }
  write_results();
}

void Integrator::write_results() {
  const Vec y = run_.y.get();
  const auto integers = [&](abi::Address SolveArguments::* member, Type type) {
    return run_.arguments.pointer<Int>(member, type);
  };
  integers(&SolveArguments::status, Type::i8).store(run_.index, phase_);

  if_(!is_marked(), [&] {
    const Bool is_good = has_succeeded();
    const Vec values = final_(run_.t(), y);
    run_.store(run_.output(&SolveArguments::final), run_.integer(0), values.size(), 0,
               values.map([&](Int i) { return select(is_good, values[i], NAN); }));
    run_.arguments.pointer<Real>(&SolveArguments::reached, Type::f64)
        .store(run_.index, run_.reported(select(is(Status::ok), run_.clock.end(), run_.t())));
    integers(&SolveArguments::steps, Type::i32).store(run_.index, steps_);
    const Pointer<Int> rejected = integers(&SolveArguments::rejected, Type::i32);
    if_(!rejected.is_null(), [&] { rejected.store(run_.index, attempts_ - steps_); });
    discontinuities_.finish();
    for (const auto& observer : observers_) observer->finish(is_good);
  });
  if (!past_) return;
  // The results may have looked further back than any step.
  enter_if(past_->history().is_outgrown(), Status::history_full);
  integers(&SolveArguments::status, Type::i8).store(run_.index, phase_);
}

}  // namespace odec::integrate
