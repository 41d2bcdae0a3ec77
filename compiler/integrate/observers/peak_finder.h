#pragma once

#include "compiler/integrate/observers/maximum_seeker.h"
#include "compiler/symbolic/derivative.h"

namespace odec::integrate {

// The base of the summaries that count local maxima. A peak counts once the value has fallen from it by more
// than its uncertainty, and had so risen to it.
class PeakFinder : public MaximumSeeker {
 public:
  PeakFinder(Run& run, const derive::Summary& summary, const Tolerance& tolerance);

  void start_run() override;

 protected:
  struct Peak {
    Real time;
    Real value;
    Real foot;  // the value of the trough before it
    Bool is_plateau;
  };

  virtual void record(const Peak& peak) = 0;
  void see(const DenseOutput& dense, Real theta, Real value) override;
  // Whether the next peak is more than counted.
  virtual Bool needs_next_peak() const = 0;
  TurningPoints::Shortcuts shortcuts() const override { return {last_value_, needs_next_peak()}; }
  // Of the furthest value since the last turn.
  Real uncertainty() const { return turn_uncertainty_; }

 private:
  Real uncertainty_at(const DenseOutput& dense, Real theta, Real value) const;

  const Tolerance& tolerance_;
  std::vector<symbolic::MatrixEntry> gradient_;
  StepFunction slopes_;
  Var<Real> turn_value_;  // the furthest since the last turn
  Var<Real> turn_time_;
  Var<Real> turn_uncertainty_;
  Var<Real> foot_;
  Var<Real> last_value_;
  Var<Bool> is_rising_;
  Var<Bool> is_plateau_;
};

}  // namespace odec::integrate
