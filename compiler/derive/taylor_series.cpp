#include "compiler/derive/taylor_series.h"

#include "compiler/symbolic/series.h"

namespace odec::derive {

std::vector<Expr> taylor_coefficients(const Problem& problem, Expr scale, int order) {
  std::vector<Expr> rates = problem.equations(), coefficients;
  symbolic::Series series(rates, problem.moving_symbols());
  for (int k = 1;; ++k) {
    const Expr factor = scale * (1.0 / k);
    for (Expr& rate : rates) coefficients.push_back(rate = rate.is(0) ? rate : factor * rate);
    if (k == order) return coefficients;
    rates.push_back(k == 1 ? scale : problem.graph->constant(0));
    rates = series.extend(rates);
  }
}

}  // namespace odec::derive
