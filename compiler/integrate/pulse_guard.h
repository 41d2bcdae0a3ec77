#pragma once

#include "compiler/integrate/track.h"

namespace odec::integrate {

// An error estimate cannot see a pulse that lies between a step's stages, such as exp(-(x/1e-3)^2) or
// 1/cosh(1e3*x). This bounds the exponents of the equations' pulses over a step.
class PulseGuard {
 public:
  // Those that depend on the variables; pulses in time alone have landmarks. Each is 0 at its peak.
  static std::vector<Expr> exponents_in(const derive::Problem& problem);

  PulseGuard(Run& run, std::vector<Expr> exponents) : exponents_(run, std::move(exponents), 1) {}

  // Whether the arc comes near a pulse, and is too long to show its shape.
  Bool may_hide_pulse(const Arc& arc) const;

 private:
  Range exponents_;
};

}  // namespace odec::integrate
