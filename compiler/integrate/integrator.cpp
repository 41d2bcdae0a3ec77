#include "compiler/integrate/integrator.h"

#include <cmath>

#include "compiler/integrate/steady/handover.h"

namespace odec::integrate {
namespace {

// The residual of a constraint can spoil a step however short it is, so the constraints are solved again
// after this many rejections. It is a power of 2.
constexpr int rejections_per_reinitialisation = 8;

Observers make_observers(Run& run, const Tolerance& tolerance) {
  Observers observers;
  add_series(observers, run);
  add_continuous_summaries(observers, run, tolerance);
  add_sampled_summaries(observers, run);
  add_observations(observers, run);
  add_combinations(observers, run);
  return observers;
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
      cutter_(run_, discontinuities_, control_),
      singular_start_(run_, rhs_, tolerance_),
      steady_(make_steady_search(run_, rhs_, tolerance_)),
      final_(run_.formula(derive::values_of(problem.final), 1)),
      phase_(run_.integer(static_cast<int>(Phase::vacant))),
      steps_(run_.integer(0)),
      attempts_(run_.integer(0)) {
  if (!config.method.is_adaptive() && !config.method.is_implicit() && !past_ &&
      !discontinuities_.switches().watches_state() && !problem.lyapunov.decay)
    fixed_steps_.emplace(run_, *stepper_, control_);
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
    if (fixed_steps_) fixed_steps_->start();
    cutter_.note_progress();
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
    if (assigns) cutter_.note_progress();
    if_(!discontinuities_.is_hidden(),
        [&] { notify([&](Observer& observer) { observer.note_event(event); }); });
  };
  const auto on_jump = [&](Side side) {
    if_(!discontinuities_.is_hidden(),
        [&] { notify([&](Observer& observer) { observer.note_jump(side); }); });
  };
  phase_ = discontinuities_.reinitialise(
      {[&] { return dae_.initialise(); }, on_fire, on_jump, [&] { notify(&Observer::note_firing); },
       [&] { cutter_.note_progress(); }},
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

int Integrator::steps_at_once() const { return fixed_steps_ ? FixedStepLoop::most_steps : 1; }

void Integrator::step() {
  if (fixed_steps_)
    fixed_steps_->advance(min(discontinuities_.limit(), observers_idle_until()), steps_, attempts_);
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
    const StepCutter::Outcome outcome = cutter_.cut(trial, reached, taken);
    enter_if(outcome.has_crossed, Phase::reinitialising);
    observe([&] { return outcome.accepted; });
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
