#pragma once

#include "compiler/numerics/lu_plan.h"
#include "compiler/numerics/vec.h"

namespace odec::numerics {

// The staged factors of shift*M - J; see LuPlan. One text gives straight-line code or loops, in real or
// complex numbers.
//
// The order of the pivots cannot follow the values, so a pivot can vanish in a regular matrix. One that has
// lost half its digits is moved away from zero, which changes the matrix by as little, and `has_good_pivots`
// tells whether a different shift would have avoided that.
class Lu {
 public:
  // `entries` has J's values first. Unless `perturbs_pivots`, the caller discards factors that are not sound.
  Lu(const LuPlan& plan, const Vec& entries, Real shift, std::optional<Real> imaginary_shift,
     Bool perturbs_pivots);

  Bool has_good_pivots() const { return has_good_pivots_; }
  Vec solve(const Vec& right_side) const;
  std::pair<Vec, Vec> solve(const Vec& real_part, const Vec& imaginary_part) const;

 private:
  struct Number;
  // One array for real numbers, two for complex ones.
  using Parts = std::vector<LocalArray<Real>>;

  Parts declare(size_t size) const;
  ConstantTable<Int> table(const LuPlan::Indices& indices) const { return {builder_, Type::i32, indices}; }
  void repeat(Int begin, Int end, const std::function<void(Int)>& body) const;
  void repeat(size_t count, const std::function<void(Int)>& body) const;
  void factor(const Vec& entries, const Number& shift, Bool perturbs_pivots);
  std::vector<Vec> solve_parts(const std::vector<Vec>& right_side) const;

  const LuPlan& plan_;
  Builder& builder_;
  Type type_;
  size_t parts_;
  bool is_rolled_;
  Parts slots_;
  Var<Bool> has_good_pivots_;
};

}  // namespace odec::numerics
