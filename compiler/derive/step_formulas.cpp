#include "compiler/derive/step_formulas.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/symbolic/arrays.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/singularities.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Op;
using VectorField = std::vector<Expr>;  // a value for each variable

void add_scaled(VectorField& sum, Expr scale, const VectorField& terms) {
  for (size_t i = 0; i < sum.size(); ++i)
    if (!terms[i].is(0)) sum[i] = sum[i] + scale * terms[i];
}

// dy = drift dt + the sum of diffusion[j] dW[j]
class Ito {
 public:
  explicit Ito(const Problem& problem)
      : drift(drift_of(problem)), problem_(problem), symbols_(problem.symbols()) {
    const Expr zero = problem.graph->constant(0);
    diffusion.assign(problem.noises.size(), VectorField(symbols_.size(), zero));
    for (const auto& [row, noise, strength] : jacobian(problem.equations(), problem.noises))
      diffusion[noise][row] = strength;
  }

  // The derivative in a direction.
  VectorField along(const VectorField& direction, const VectorField& field) const {
    ExprMap<Expr> seeds;
    for (size_t i = 0; i < symbols_.size(); ++i) seeds[symbols_[i]] = direction[i];
    return differentiate(field, seeds);
  }

  // The mean rate of change, by Itô's lemma.
  VectorField generator(const VectorField& field) const {
    const Expr one = problem_.graph->constant(1);
    VectorField rate = differentiate(field, {{problem_.time, one}});
    add_scaled(rate, one, along(drift, field));
    for (const VectorField& direction : diffusion) {
      // The direction is held still while differentiating for the second time.
      VectorField held = direction;
      ExprMap<Expr> meanings;
      for (Expr& entry : held)
        if (!entry.constant()) meanings[entry] = std::exchange(entry, problem_.graph->symbol("direction"));
      add_scaled(rate, 0.5 * one, substitute(along(held, along(held, field)), meanings));
    }
    return rate;
  }

  VectorField drift;
  std::vector<VectorField> diffusion;

 private:
  const Problem& problem_;
  std::vector<Expr> symbols_;
};

StepFormula with_normals(const Problem& problem, size_t count) {
  StepFormula step{problem.graph->symbol("h"), std::vector<Expr>(count),
                   VectorField(problem.variables.size(), problem.graph->constant(0))};
  std::ranges::generate(step.normals, [&] { return problem.graph->symbol("normal"); });
  return step;
}

// The increments are summed first, so that each variable is rounded once.
StepFormula finished(StepFormula increments, const Problem& problem) {
  for (size_t i = 0; i < increments.next.size(); ++i)
    increments.next[i] = problem.variables[i].symbol + increments.next[i];
  return increments;
}

}  // namespace

std::vector<Expr> drift_of(const Problem& problem) {
  if (problem.noises.empty()) return problem.equations();
  const Expr zero = problem.graph->constant(0);
  const ExprSet noises(problem.noises.begin(), problem.noises.end());
  const ExprSet noisy = dependents(problem.equations(), noises);
  // A noise's term goes whole: times 0 it would still be computed.
  return rewrite(problem.equations(), [&](Expr original, Expr e) {
    const bool is_product = e.op() == Op::multiply || e.op() == Op::divide;
    return noises.contains(original) || (noisy.contains(original) && is_product && e[0].is(0)) ? zero : e;
  });
}

StepFormula rush_larsen_step(const Problem& problem, double epsilon) {
  StepFormula step = with_normals(problem, 0);
  const std::vector<Expr> symbols = problem.symbols();
  const std::vector<Expr> rates = write_out_arrays(problem.equations());
  add_scaled(step.next, step.length, rates);
  for (const auto& [row, column, slope] : jacobian(rates, symbols))
    if (row == column && !dependents(std::span(&slope, 1), {symbols[row]}).contains(slope))
      step.next[row] = step.next[row] *
                       remove_singularities(std::array{apply(Op::exprel, slope * step.length)}, epsilon)[0];
  return finished(std::move(step), problem);
}

StepFormula euler_maruyama_step(const Problem& problem) {
  const Ito ito(problem);
  StepFormula step = with_normals(problem, problem.noises.size());
  add_scaled(step.next, step.length, ito.drift);
  for (size_t j = 0; j < ito.diffusion.size(); ++j)
    add_scaled(step.next, apply(Op::sqrt, step.length) * step.normals[j], ito.diffusion[j]);
  return finished(std::move(step), problem);
}

StepFormula wagner_platen_step(const Problem& problem) {
  const Ito ito(problem);
  const size_t count = problem.noises.size();
  StepFormula step = with_normals(problem, 2 * count);
  const Expr h = step.length, root = apply(Op::sqrt, h);
  add_scaled(step.next, h, ito.drift);
  add_scaled(step.next, 0.5 * h * h, ito.generator(ito.drift));
  for (size_t j = 0; j < count; ++j) {
    // The increment of the Wiener process, and that increment's integral over the step.
    const Expr dw = root * step.normals[j],
               dz = 0.5 * h * (dw + root * step.normals[count + j] * (1 / std::sqrt(3.0)));
    const VectorField& b = ito.diffusion[j];
    const VectorField along_itself = ito.along(b, b);
    add_scaled(step.next, dw, b);
    add_scaled(step.next, dz, ito.along(b, ito.drift));
    if (std::ranges::all_of(b, [](Expr e) { return e.constant().has_value(); })) continue;
    add_scaled(step.next, dw * h - dz, ito.generator(b));
    add_scaled(step.next, 0.5 * (dw * dw - h), along_itself);
    add_scaled(step.next, 0.5 * (dw * dw / 3 - h) * dw, ito.along(b, along_itself));
  }
  return finished(std::move(step), problem);
}

bool has_separate_noises(const Problem& problem) {
  const std::vector<symbolic::MatrixEntry> strengths = jacobian(problem.equations(), problem.noises);
  std::vector<std::vector<size_t>> movers(problem.variables.size());
  std::vector<Expr> values;
  for (const auto& [variable, noise, strength] : strengths) {
    movers[variable].push_back(noise);
    values.push_back(strength);
  }
  return std::ranges::all_of(jacobian(values, problem.symbols()), [&](const symbolic::MatrixEntry& use) {
    return std::ranges::all_of(movers[use.column],
                               [&](size_t noise) { return noise == strengths[use.row].column; });
  });
}

}  // namespace odec::derive
