#pragma once

#include "compiler/integrate/run.h"

namespace odec::integrate {

// Assignments to a run's variables, which all read the values from before. They round as written, since
// conditions may test what they leave for equality.
class Assigner {
 public:
  Assigner(Run& run, const std::vector<derive::Assignment>& assignments)
      : run_(run),
        values_(run.environment, derive::values_of(assignments),
                {.arguments = {run.problem.symbols()}, .rounding = symbolic::Rounding::as_written}) {
    for (const derive::Assignment& assignment : assignments)
      targets_.push_back(run.problem.index_of(assignment.symbol));
  }

  void assign() const {
    const Vec values = values_(run_.t(), run_.y.get());
    const ConstantTable<Int> targets(run_.builder, Type::i32, targets_);
    each(run_.builder, values.size(), [&](Int i) { run_.y.elements().set(targets[i], values[i]); });
  }

 private:
  Run& run_;
  Formula values_;
  std::vector<size_t> targets_;
};

}  // namespace odec::integrate
