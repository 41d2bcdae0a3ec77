#pragma once

#include <memory>

#include "compiler/integrate/stepper.h"

namespace odec::integrate {

// The part of an accepted step that counts: up to θ = `theta_end`, which is the time `end`.
struct AcceptedStep {
  DenseOutput dense;
  Real theta_end;
  Real end;
  // The samples before this time are the step's, unless an earlier one had them. Where something may happen
  // at `end`, that leaves out those within rounding of it.
  Real samples_until;
};

// Records something of a run. It reads interpolants, and never changes a step. An instant belongs to the step
// that starts there, so that it has the values after any event; the last instant comes with `finish`.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual Bool is_in_use() const = 0;  // in this launch
  virtual void start() = 0;
  // It need not see a step that ends before this time.
  virtual Real idle_until() const = 0;
  // The same where the clock is paired, for an observer that can tell without f64.
  virtual Bool is_due(const TimeStep& step) const { return step.end >= idle_until(); }
  virtual void observe(const AcceptedStep& accepted) = 0;
  // Before an event fires, and after.
  virtual void note_firing() {}
  virtual void note_event(Int /*event*/) {}
  // Only where the problem has tangents.
  virtual void note_jump(Side /*side*/) {}
  // Writes all that is left, with NaN for what the run did not reach.
  virtual void finish(Bool has_succeeded) = 0;
};

using Observers = std::vector<std::unique_ptr<Observer>>;

// Each adds an observer if the job has work for it.
void add_series(Observers& observers, Run& run);
void add_continuous_summaries(Observers& observers, Run& run, const Tolerance& tolerance);
void add_sampled_summaries(Observers& observers, Run& run);
void add_observations(Observers& observers, Run& run);
// It reads what the others have written, so it comes last.
void add_combinations(Observers& observers, Run& run);

}  // namespace odec::integrate
