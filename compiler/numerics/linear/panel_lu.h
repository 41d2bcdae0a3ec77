#pragma once

#include "compiler/numerics/linear/panel_plan.h"
#include "compiler/numerics/linear/static_pivots.h"

namespace odec::numerics {

// Supernodal LU factorisation, left-looking, by the tables of a PanelPlan. With D a panel's diagonal block,
//   [D B; C E] = [D 0; C 1]·[1 D⁻¹B; 0 E − C·D⁻¹B],
// and it keeps D⁻¹, L = C and U = D⁻¹B. An index is looked up once for panel_width multiply-adds or more, and
// every innermost loop is an independent one over that many neighbours in memory.
class PanelLu {
 public:
  PanelLu(Builder& builder, Type type, const PanelPlan& plan);

  // Of shift·M − J, for all the plan's matrices.
  void factor(const Vec& jacobian, Real shift, StaticPivots& pivots) const;
  // Solves in place with the matrix that has these panels. `unknown_at` gives each position's element of `x`;
  // for padding, one that is 0.
  void solve(const LocalArray<Real>& x, Int first_panel, Int end_panel,
             const std::function<Int(Int position)>& unknown_at) const;

 private:
  using Array = LocalArray<Real>;

  ConstantTable<Int> table(const PanelPlan::Indices& indices) const { return {builder_, Type::i32, indices}; }
  Array declare(size_t size) const { return {builder_, type_, size}; }
  Real number(double value) const { return real(builder_, type_, value); }
  void across(const std::function<void(Int)>& body) const { independent_for(builder_, panel_width, body); }

  void apply_update(const Array& work, Int update) const;
  void invert_diagonal(const Array& work, Int panel, const std::function<Real(Real, Int)>& checked) const;
  void keep_rows(const Array& work, Int panel) const;
  void solve_forward(const Array& x, Int panel) const;
  void solve_backward(const Array& x, Int panel) const;

  const PanelPlan& plan_;
  Builder& builder_;
  Type type_;
  Array inverses_;  // each by columns
  Array lower_;     // in square tiles, each by columns
  Array upper_;     // by columns
};

}  // namespace odec::numerics
