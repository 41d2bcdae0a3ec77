#pragma once

#include <memory>

#include "compiler/integrate/control/tolerance.h"

namespace odec::integrate {

// The part of a step that lies within one window.
struct Segment {
  DenseOutput dense;
  Real from;
  Real to;
  Real end;            // the time at `to`
  Real samples_until;  // see AcceptedStep
};

// Gathers one summary of the continuous solution over a window.
class Accumulator {
 public:
  virtual ~Accumulator() = default;

  // Otherwise it needs only the events and the boundaries.
  virtual bool reads_every_step() const { return true; }
  virtual void start_run() {}
  virtual void clear() = 0;
  virtual void accumulate(const Segment& /*segment*/) {}
  // The end of a window or of the warm-up.
  virtual void note_boundary(const Segment& /*before*/) {}
  // The run's last instant, after any event there.
  virtual void accumulate_last(const DenseOutput& /*point*/) {}
  virtual void note_event(Int /*event*/) {}
  virtual void note_jump(Side /*side*/) {}
  // A value for each of the summary's columns.
  virtual Vec results() const = 0;
};

using AccumulatorMaker = std::unique_ptr<Accumulator>(Run& run, const derive::Summary& summary);
AccumulatorMaker make_average, make_extreme, make_extreme_tangent, make_pulse_duration, make_occurrences,
    make_distance, make_lyapunov_exponents;
std::unique_ptr<Accumulator> make_peaks(Run& run, const derive::Summary& summary, const Tolerance& tolerance);
std::unique_ptr<Accumulator> make_periodicity(Run& run, const derive::Summary& summary,
                                              const Tolerance& tolerance);

inline Vec one_result(Real value) { return {value.builder(), value.type(), {value}}; }

}  // namespace odec::integrate
