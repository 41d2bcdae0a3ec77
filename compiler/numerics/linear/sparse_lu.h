#pragma once

#include "compiler/numerics/linear/distinct_values.h"
#include "compiler/numerics/linear/linear_solver.h"
#include "compiler/numerics/linear/lu_plan.h"
#include "compiler/numerics/linear/panel_lu.h"

namespace odec::numerics {

// Sparse LU factorisation with static pivoting, by the tables of an LuPlan. One text gives straight-line code
// or loops, in real or complex numbers. The plan's panels are left to a PanelLu.
//
// `setup` is recorded once, and before any solve. A right side may be shorter than the matrix. It then goes
// on with zeros, and the solution is as short.
class SparseLu final : public LinearSolver {
 public:
  // Throws UserError if the factors are too large.
  SparseLu(Builder& builder, Type type, const LuPlan& plan, Field field = Field::real);

  Bool setup(const Vec& jacobian, const Shift& shift, Bool regularises) override;

 private:
  struct Number;
  class Elimination;
  // One array for real numbers, two for complex ones.
  using Parts = std::vector<LocalArray<Real>>;

  bool needs_loops(size_t operations) const;
  Parts declare(size_t size) const;
  Parts work_vector() const;
  ConstantTable<Int> table(const LuPlan::Indices& indices) const { return {builder_, Type::i32, indices}; }
  void repeat(Int begin, Int end, const std::function<void(Int)>& body) const;
  void repeat(size_t count, const std::function<void(Int)>& body) const;
  Number in_slot(Int slot, DistinctValues::Reads& reads) const;
  void set_slot(Int slot, const Number& value);
  void take_steps(const Parts& x, Int first, Int end) const;
  std::vector<Vec> solve_parts(const std::vector<Vec>& right_side) const override;

  const LuPlan& plan_;
  Builder& builder_;
  Type type_;
  size_t parts_;
  bool is_rolled_;
  // Of what is being recorded. Without them, rolled code still keeps its factors in `slots_`.
  bool has_loops_;
  Parts slots_;
  DistinctValues unrolled_slots_;  // the parts of each, one after the other
  // The slots of U that are kept undivided, and their pivots' slots.
  std::map<size_t, size_t> unscaled_slots_;
  Parts work_;
  std::optional<PanelLu> panels_;
  std::optional<Routine> straight_solve_;  // of `work_`
};

}  // namespace odec::numerics
