#pragma once

#include "compiler/integrate/run.h"

namespace odec::integrate {

// Keeps the account of the Lyapunov tangent's growth, which each jump scales back; see
// derive::LyapunovTangent.
class LyapunovRenormaliser {
 public:
  // Made before any formula that uses its symbols.
  explicit LyapunovRenormaliser(Run& run);

  void start();
  // Whether the tangent has to be scaled back, though nothing else happens.
  Bool is_out_of_range() const;
  // Just before the tangent is scaled, and once the jump is over.
  void enter();
  void leave();

 private:
  Real square() const { return square_(run_.t, run_.y.get())[0]; }

  Run& run_;
  VecVar decay_and_offset_;  // the decay and the offset
  Formula square_;
  Var<Real> left_at_;
  Var<Real> square_on_leaving_;
};

}  // namespace odec::integrate
