// Expressions along the interpolant of a step.
#pragma once

#include "compiler/integrate/run.h"

namespace odec::integrate {

// The values of expressions along a step, or those of a derivative by θ.
class StepFunction {
 public:
  StepFunction(Run& run, std::vector<Expr> expressions, int derivative, int calls,
               symbolic::Rounding rounding = symbolic::Rounding::free);

  // the dense output of just the variables that the expressions use. The other members take such a one.
  DenseOutput restrict(const DenseOutput& dense) const { return dense.only(used_); }
  Vec at(const DenseOutput& dense, Real theta) const;
  // How far the fastest sine or cosine in the expressions turns over the step, at most.
  Real radians(const DenseOutput& dense) const;

 protected:
  // Bounds over a whole step on expressions of `path_`: all the lower ones, then all the upper ones.
  Formula enclosure(std::span<const Expr> expressions, int calls) const;
  Vec enclose(const Formula& enclosure, const DenseOutput& dense) const;
  std::vector<Expr> by_theta(std::span<const Expr> expressions) const;

  Run& run_;
  std::vector<size_t> used_;
  Expr length_;                          // of the step
  std::vector<std::vector<Expr>> path_;  // the used variables, then their derivatives by θ
  std::vector<Expr> expressions_;

 private:
  std::optional<Formula> values_;
  std::optional<Formula> phase_speeds_;
};

// A StepFunction that also bounds its expressions.
class StepEnclosure : public StepFunction {
 public:
  StepEnclosure(Run& run, std::vector<Expr> expressions, int calls)
      : StepFunction(run, std::move(expressions), 0, calls), bounds_(enclosure(expressions_, 2)) {}
  // All the lower bounds over a whole step, then all the upper ones.
  Vec over(const DenseOutput& dense) const { return enclose(bounds_, dense); }

 private:
  Formula bounds_;
};

}  // namespace odec::integrate
