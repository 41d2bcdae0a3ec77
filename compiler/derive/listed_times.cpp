#include "compiler/derive/listed_times.h"

#include <algorithm>

#include "compiler/symbolic/traverse.h"

namespace odec::derive {

void choose_listed_times(Problem& problem) {
  constexpr size_t least_times = 24;
  const ExprSet inputs(problem.run_inputs.begin(), problem.run_inputs.end());
  const auto moves = [&](Expr e) { return e.op() == symbolic::Op::symbol && !inputs.contains(e); };
  // The saltation takes a listed time for a dose, which must then be as fixed as it is.
  const bool doses_move = problem.regimen.is_used && !problem.perturbations.empty();
  size_t count = 0;
  for (Event& event : problem.events) {
    if (doses_move || event.is_cancellable || std::ranges::any_of(post_order(event.times), moves))
      event.times.clear();
    count += event.times.size();
  }
  for (Event& event : problem.events) {
    if (count < least_times) event.times.clear();
    if (!event.times.empty()) event.level = event.level_before_start = problem.graph->constant(0);
  }
}

}  // namespace odec::derive
