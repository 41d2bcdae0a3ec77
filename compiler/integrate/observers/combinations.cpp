// Formulas of other summaries. Those come from several observers, which close their windows at different
// moments, so they are read back from the results once the run is over.
#include <cmath>

#include "compiler/integrate/observer.h"
#include "compiler/integrate/observers/windows.h"
#include "compiler/symbolic/traverse.h"

namespace odec::integrate {
namespace {

// A comparison, `min` or `max` would make a number of a NaN, and so hide a run that has failed.
Expr undefined_with_its_operands(Expr formula, const ExprSet& operands) {
  Expr is_defined = formula.graph().constant(1);
  for (const Expr node : post_order(std::span(&formula, 1)))
    if (operands.contains(node))
      is_defined = apply(Op::logical_and, is_defined, apply(Op::equal, node, node));
  return apply(Op::select, is_defined, formula, formula.graph().constant(NAN));
}

Formula formulas_of(Run& run) {
  std::vector<Expr> symbols, formulas;
  for (const derive::Summary& summary : run.problem.summaries) symbols.append_range(summary.symbols);
  const ExprSet operands(symbols.begin(), symbols.end());
  for (const derive::Summary& summary : run.problem.summaries)
    if (summary.formula) formulas.push_back(undefined_with_its_operands(summary.formula, operands));
  return {run.environment, formulas, {.arguments = {symbols}, .is_rare = true}};
}

class Combinations final : public Observer {
 public:
  explicit Combinations(Run& run) : run_(run), windows_(run), formulas_(formulas_of(run)) {}

  Bool is_in_use() const override { return boolean(run_.builder, false); }
  void start() override {}
  Real idle_until() const override { return run_.time(INFINITY); }
  void observe(const AcceptedStep& /*accepted*/) override {}

  void finish(Bool /*has_succeeded*/) override {
    const std::vector<derive::Summary>& summaries = run_.problem.summaries;
    for_(run_.integer(0), windows_.in_launch(), [&](Int window) {
      std::vector<Real> operands;
      for (size_t i = 0; i < summaries.size(); ++i)
        for (size_t k = 0; k < summaries[i].symbols.size(); ++k)
          operands.push_back(windows_.read(window, i, k));
      const Vec values = formulas_(run_.t(), Vec(run_.builder, run_.config.real, operands));
      for (size_t i = 0, next = 0; i < summaries.size(); ++i)
        if (summaries[i].formula) windows_.write(window, i, values.slice(next++, 1));
    });
  }

 private:
  Run& run_;
  Windows windows_;
  Formula formulas_;
};

}  // namespace

void add_combinations(Observers& observers, Run& run) {
  if (std::ranges::contains(run.problem.summaries, model::SummaryKind::combination, &derive::Summary::kind))
    observers.push_back(std::make_unique<Combinations>(run));
}

}  // namespace odec::integrate
