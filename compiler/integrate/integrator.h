#pragma once

#include "compiler/integrate/control/compensated_steps.h"
#include "compiler/integrate/control/decay_watch.h"
#include "compiler/integrate/control/fixed_step_loop.h"
#include "compiler/integrate/control/growing_modes.h"
#include "compiler/integrate/control/singular_start.h"
#include "compiler/integrate/control/step_control.h"
#include "compiler/integrate/control/stiffness.h"
#include "compiler/integrate/dae_initialiser.h"
#include "compiler/integrate/delays/delay_control.h"
#include "compiler/integrate/events/discontinuities.h"
#include "compiler/integrate/events/step_cutter.h"
#include "compiler/integrate/observer.h"
#include "compiler/integrate/steady/search.h"

namespace odec::integrate {

// Where a run is in its life. Once it is over, its phase is its abi::Status, which is not negative.
enum class Phase {
  stepping = -1,
  starting = -2,
  reinitialising = -3,
  suspected_stiff = -4,
  searching = -5,
  repeating = -6,
  vacant = -7
};

// The life of one run. kernels.cpp decides when a lane gets to each part of it.
class Integrator {
 public:
  Integrator(Builder& builder, const derive::Problem& problem, const KernelConfig& config);

  Run& run() { return run_; }
  // Unlike the others, it also sees what is solved again; see Run::is_recording.
  void set_tape(Observer& tape) { tape_ = &tape; }

  const SteadySearch* steady_search() const { return steady_.get(); }

  Int phase() const { return phase_; }
  Bool is(Phase phase) const { return phase_ == static_cast<int>(phase); }
  Bool is(Status status) const { return phase_ == static_cast<int>(status); }
  Bool is_over() const { return phase_ >= 0; }
  Bool has_succeeded() const { return is(Status::ok) || is(Status::stopped); }
  // Whether the run is left to a later pass.
  Bool is_marked() const;
  // Roughly how many steps one `step` can make.
  int steps_at_once() const;

  // Takes up a new run where one is granted, and starts those over that are to be repeated. It is recorded
  // after all else; see Environment::load.
  void load(Bool is_granted, Int index);
  // What is rare or long: the start, events, and the test for stiffness.
  void service();
  void step();
  // Searches for growing modes where that is due, as it is when a run has reached its end. A run that is not
  // yet steady then goes on.
  void check_stability();
  // Writes the results of a run that is over.
  void retire();
  void vacate_if(Bool condition) { enter_if(condition, Phase::vacant); }

 private:
  template <class PhaseOrStatus>
  void enter_if(Bool condition, PhaseOrStatus next) {
    phase_ = select(condition, static_cast<int>(next), phase_);
  }
  Bool is_interpolated() const;
  void notify(const std::function<void(Observer&)>& visit) const;
  void write_results();
  Real observers_idle_until() const;
  Bool is_observed(const TimeStep& step) const;
  void load_inputs();
  void reinitialise();
  void conclude(const Trial& trial, const Vec& y);
  void advance(const Trial& trial);
  void review();

  Run run_;
  std::unique_ptr<PastReader> past_;
  RightHandSide rhs_;
  Discontinuities discontinuities_;
  Tolerance tolerance_;
  DaeInitialiser dae_;
  Observers observers_;
  Observer* tape_ = nullptr;
  std::unique_ptr<Stepper> stepper_;
  StepControl control_;
  StepCutter cutter_;
  SingularStart singular_start_;
  std::optional<FixedStepLoop> fixed_steps_;
  std::optional<CompensatedSteps> compensation_;
  std::optional<DecayWatch> decays_;
  std::optional<StiffnessTest> stiffness_;
  std::optional<GrowingModes> growing_modes_;
  std::optional<DelayControl> delays_;
  std::unique_ptr<SteadySearch> steady_;
  Formula final_;

  Var<Int> phase_;
  Var<Int> steps_;
  Var<Int> attempts_;
};

}  // namespace odec::integrate
