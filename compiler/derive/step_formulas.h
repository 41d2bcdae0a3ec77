// Methods whose whole step is a formula.
#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

struct StepFormula {
  Expr length;
  std::vector<Expr> normals;  // symbols for independent standard normal numbers
  std::vector<Expr> next;     // each variable after the step
};

// The equations without their noise.
std::vector<Expr> drift_of(const Problem& problem);

// A variable whose rate is linear in itself, as a gate's is, moves exactly as if all others stood still.
StepFormula rush_larsen_step(const Problem& problem, double epsilon);

StepFormula euler_maruyama_step(const Problem& problem);

// The Itô-Taylor step of strong order 3/2. It needs `has_separate_noises`.
StepFormula wagner_platen_step(const Problem& problem);

// Whether no noise moves a variable that another's strength depends on, so that no Lévy areas are needed.
bool has_separate_noises(const Problem& problem);

}  // namespace odec::derive
