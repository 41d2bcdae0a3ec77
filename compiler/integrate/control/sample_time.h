#pragma once

#include "compiler/integrate/observer.h"

namespace odec::integrate {

// How far from the present the samples are taken, in both the forms that a SampleTime may need.
struct SampleHorizon {
  Real until;   // f64
  Real length;  // in the working precision

  static SampleHorizon of(const AcceptedStep& accepted);
  // For a run that is over.
  static SampleHorizon at_end(const Run& run);
};

// The time of an observer's next sample, on a grid from the recording's start or from a list. It is kept as
// the run's Clock keeps its own, so that a clock in f32 can place a grid's samples without any f64.
class SampleTime {
 public:
  explicit SampleTime(Run& run);

  void start(Real spacing);  // f64
  // To this point of the grid if it `exists`, and else to a time that never comes.
  void set(Int number, Bool exists);
  void set(Real time);
  // Whether `next` can count the grid's points up to this one. It is far cheaper than `set`.
  Bool can_count_to(Int number) const;
  void next() { number_ = number_ + 1; }

  Real time() const;  // f64
  Real spacing() const { return spacing_high_; }
  Bool is_due(const TimeStep& step) const;  // if the clock is paired
  Bool is_within(const SampleHorizon& horizon) const;
  // The intervals of the grid from the sample to the horizon.
  Real intervals_to(const SampleHorizon& horizon) const;
  // Where the sample is in the step that starts now.
  Real theta(const DenseOutput& step) const;

 private:
  bool is_paired() const { return run_.clock.is_paired(); }
  Real ahead() const;
  void set_base(Real time);

  Run& run_;
  Var<Real> spacing_;  // f64
  Var<Real> spacing_high_;
  Var<Real> per_spacing_;
  Var<Real> time_;  // f64, unless the clock is paired
  // If it is, the sample comes `number_` spacings after a base, which counts from the run's start.
  Var<Real> spacing_low_;
  Var<Real> base_high_;
  Var<Real> base_low_;
  Var<Real> number_;
};

}  // namespace odec::integrate
