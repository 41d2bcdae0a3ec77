#pragma once

#include "compiler/integrate/run.h"
#include "compiler/symbolic/isomorphism.h"

namespace odec::integrate {

// Makes the assignments of any one of many events, in a time that does not depend on their number.
// Assignments that are the same but for their leaves share one formula, and tables give it each one's leaves.
class FamilyAssigner {
 public:
  FamilyAssigner(Run& run, std::span<const derive::Event> events);

  // As an Assigner does.
  void assign(Int member) const;

 private:
  // Assignments of one form. Its tables have an entry for each.
  struct Form {
    std::vector<std::vector<double>> variables;  // for each argument, its index among the problem's
    std::vector<Environment::Table> fixed;  // for each part that is fixed in a run, but not the same in all
    std::optional<VecVar> fixed_symbols;    // through which the formula reads them
    std::optional<Formula> value;
  };
  Form make_form(std::span<const symbolic::Skeleton> skeletons, Expr typical,
                 const symbolic::SkeletonMaker& maker, const ExprMap<size_t>& places) const;
  Real evaluate(const Form& form, Int row) const;

  Run& run_;
  std::vector<double> first_assignment_;  // of each event, and the end of the last
  size_t most_assignments_ = 0;
  // Of each assignment. Those that share a form with too few are in none, and `others_` computes them all.
  std::vector<double> target_, form_, row_;
  std::vector<Form> forms_;
  std::optional<Formula> others_;
};

}  // namespace odec::integrate
