#include "compiler/derive/stratonovich.h"

#include "compiler/symbolic/derivative.h"

namespace odec::derive {

void convert_to_ito(Problem& problem, std::span<const model::Noise> noises) {
  std::vector<Expr> symbols;
  for (const model::Noise& noise : noises)
    if (noise.is_stratonovich) symbols.push_back(noise.symbol);
  if (symbols.empty()) return;
  std::vector<std::vector<symbolic::MatrixEntry>> diffusions(symbols.size());
  for (const symbolic::MatrixEntry& entry : jacobian(problem.equations(), symbols))
    diffusions[entry.column].push_back(entry);
  for (const std::vector<symbolic::MatrixEntry>& diffusion : diffusions) {
    ExprMap<Expr> direction;
    for (const auto& [row, column, value] : diffusion) direction[problem.variables[row].symbol] = value;
    const std::vector<Expr> changes = differentiate(values_of(diffusion), direction);
    for (size_t i = 0; i < changes.size(); ++i) {
      Expr& rate = problem.variables[diffusion[i].row].equation;
      rate = rate + 0.5 * changes[i];
    }
  }
}

}  // namespace odec::derive
