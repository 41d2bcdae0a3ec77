#include "compiler/integrate/control/output_error.h"

#include <algorithm>

#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/traverse.h"

namespace odec::integrate {
namespace {

// An ordinary output, such as a power, magnifies errors a little too, and must not shorten the steps.
constexpr double rtols_allowed = 10;
// The weights of stages and of dense output are in the hundreds, and so is the noise of an error estimate.
constexpr double roundings_allowed = 1024;

// The parts of the formula's results.
constexpr size_t values = 0, floors = 1, unfiltered = 2, filtered_once = 3, filtered_twice = 4;

Formula terms_of(Run& run, const std::vector<Expr>& outputs) {
  symbolic::Graph& graph = *run.problem.graph;
  std::vector<std::vector<Expr>> arguments(filtered_twice + 1, run.problem.symbols());
  for (std::vector<Expr>& argument : std::span(arguments).subspan(floors))
    std::ranges::generate(argument, [&] { return graph.symbol("error"); });
  std::vector<Expr> terms = outputs;
  terms.resize(arguments.size() * outputs.size(), graph.constant(0));
  for (const auto& [row, column, slope] : jacobian(outputs, arguments[values])) {
    for (size_t part = floors; part < arguments.size(); ++part) {
      Expr& sum = terms[part * outputs.size() + row];
      sum = sum + (part == floors ? apply(Op::abs, slope) : slope) * arguments[part][column];
    }
  }
  return {run.environment, terms, {arguments, 3}};
}

}  // namespace

std::optional<OutputError> OutputError::of(Run& run, const Tolerance& tolerance) {
  const derive::Problem& problem = run.problem;
  std::vector<Expr> candidates = derive::values_of(problem.final);
  for (const derive::NamedExpr& saved : problem.series) candidates.push_back(saved.value);
  for (const derive::Summary& summary : problem.summaries)
    if (summary.subject) candidates.push_back(summary.subject);
  candidates.append_range(problem.observations.arguments);
  const std::vector<Expr> symbols = problem.symbols();
  const ExprSet varying = dependents(candidates, {symbols.begin(), symbols.end()});
  ExprSet outputs;
  for (const Expr candidate : candidates)
    if (varying.contains(candidate) && candidate.op() != Op::symbol) outputs.insert(candidate);
  if (outputs.empty()) return std::nullopt;
  return std::optional<OutputError>(std::in_place, run, tolerance, outputs.values());
}

OutputError::OutputError(Run& run, const Tolerance& tolerance, const std::vector<Expr>& outputs)
    : clock_(run.clock), tolerance_(tolerance), count_(outputs.size()), terms_(terms_of(run, outputs)) {}

Real OutputError::size(std::span<const Sample> samples) const {
  std::vector<Vec> terms;
  for (const Sample& sample : samples) {
    const Vec least = sample.y.map([&](Int i) {
      return fma(roundings_allowed * epsilon(sample.y.type()), abs(sample.y[i]), tolerance_.atol(i));
    });
    terms.push_back(
        terms_(sample.time, {sample.y, least, sample.errors[0], sample.errors[1], sample.errors[2]}));
  }
  const Real zero = real_like(tolerance_.rtol(), 0);
  // An output that has no value gives a NaN, which `max` passes over.
  const Real worst = reduce(Op::max, count_, zero, [&](Real so_far, Int k) {
    const auto largest = [&](size_t part) {
      Real value = zero;
      for (const Vec& each : terms) value = max(value, abs(each[k + part * count_]));
      return value;
    };
    const Real fast = largest(filtered_twice),
               allowed = fma(rtols_allowed * tolerance_.rtol(), largest(values), largest(floors));
    return max(so_far,
               select(2 * fast > max(largest(unfiltered), largest(filtered_once)), fast / allowed, 0));
  });
  const Real end = samples[0].time;
  return select(end + clock_.rounding_at(end) >= clock_.recording_start(), worst * worst, 0);
}

}  // namespace odec::integrate
