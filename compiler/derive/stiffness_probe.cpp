// A few hundred crude steps, implicit in the Jacobian's diagonal only, and as long as the solution's own
// change allows. They come nowhere near an accurate solution, but they do reach the slow one where there is
// one.
#include "compiler/derive/stiffness_probe.h"

#include <algorithm>
#include <cmath>

#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/tape.h"

namespace odec::derive {

bool is_plainly_stiff(const Problem& problem, double duration) {
  constexpr int most_steps = 400;
  constexpr double first_step = 1e-12, enough = 0.2;        // of the duration
  constexpr double least_change = 1e-3, most_change = 0.1;  // of the largest value so far
  // Explicit steps for the whole duration. A model at rest may well be lively with other values, so it needs
  // more.
  constexpr double too_many_steps = 1e4, too_many_steps_at_rest = 1e5;
  constexpr double far_slower = 30;  // the mean step, in times of the fastest decay

  const size_t size = problem.variables.size();
  std::vector<Expr> outputs = problem.equations(), symbols = problem.symbols(), initial;
  outputs.resize(2 * size, problem.graph->constant(0));
  for (const auto& [row, column, slope] : jacobian(problem.equations(), symbols))
    if (row == column) outputs[size + row] = slope;
  for (const Variable& variable : problem.variables) initial.push_back(variable.initial);

  symbolic::Tape start(initial), rates(outputs);
  for (size_t i = 0; i < problem.settable.size(); ++i)
    for (symbolic::Tape* tape : {&start, &rates}) tape->set(problem.run_inputs[i], NAN);
  std::vector<double> y = start.run();

  bool is_at_rest = true;
  double t = 0, h = first_step * duration, fastest_decay = 0, scale = 0;
  int steps = 0;
  for (; steps < most_steps && t < enough * duration; ++steps) {
    rates.set(problem.time, t);
    for (size_t i = 0; i < size; ++i) rates.set(symbols[i], y[i]);
    const std::vector<double> values = rates.run();
    const auto decay = [&](size_t i) { return std::max(-values[size + i], 0.0); };
    const auto change = [&](size_t i) { return h * values[i] / (1 + h * decay(i)); };

    double largest_change = 0;
    fastest_decay = 0;
    for (size_t i = 0; i < size; ++i) {
      if (!std::isfinite(change(i))) return false;
      scale = std::max(scale, std::abs(y[i]));
      largest_change = std::max(largest_change, std::abs(change(i)));
      fastest_decay = std::max(fastest_decay, decay(i));
    }
    is_at_rest = largest_change < least_change * scale;
    if (largest_change > most_change * scale && scale > 0) {
      h /= 4;
      continue;
    }
    for (size_t i = 0; i < size; ++i) y[i] += change(i);
    t += h;
    h *= 2;
  }
  return fastest_decay * duration > (is_at_rest ? too_many_steps_at_rest : too_many_steps) &&
         fastest_decay * t > far_slower * steps;
}

}  // namespace odec::derive
