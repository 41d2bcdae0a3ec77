#pragma once

#include "compiler/integrate/run.h"

namespace odec::integrate {

// A run's column of SolveArguments::handover: how its warm-up ended, in how many steps, and then the values
// of Leg::handed. In reverse mode, their adjoints go back in the same places.
class Handover {
 public:
  static constexpr size_t first_value = 2;

  explicit Handover(const Run& run) : run_(run) {}

  void leave_outcome(Int status, Int steps) const;
  Int status() const { return to_int(Type::i32, row(run_.integer(0))); }
  Int steps() const { return to_int(Type::i32, row(run_.integer(1))); }

  // Both have an element for each of the problem's variables.
  void leave(const Vec& values) const;
  void take(const VecVar& values) const;

 private:
  Pointer<Real> rows() const { return run_.arguments.pointer<Real>(&SolveArguments::handover, Type::f64); }
  Real row(Int number) const;

  const Run& run_;
};

}  // namespace odec::integrate
