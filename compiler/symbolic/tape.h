#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

// Evaluates the same expressions many times, in double precision. A symbol is 0 until it is set.
class Tape {
 public:
  explicit Tape(std::span<const Expr> expressions);

  void set(Expr symbol, double value);
  std::vector<double> run();

 private:
  struct Step {
    double (*evaluate)(OperandValues);
    size_t result;
    std::array<size_t, 3> operands;
  };
  ExprMap<size_t> places_;
  std::vector<double> values_;
  std::vector<Step> steps_;
  std::vector<size_t> roots_;
};

}  // namespace odec::symbolic
