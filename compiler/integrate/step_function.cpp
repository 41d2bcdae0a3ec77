#include "compiler/integrate/step_function.h"

#include "compiler/symbolic/bounds.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/traverse.h"

namespace odec::integrate {

StepFunction::StepFunction(Run& run, std::vector<Expr> expressions, int derivative, int calls,
                           symbolic::Rounding rounding)
    : run_(run),
      length_(run.problem.graph->symbol("length")),
      path_(derivative + 2),
      expressions_(std::move(expressions)) {
  const std::vector<Expr> nodes = post_order(expressions_);
  const ExprSet present(nodes.begin(), nodes.end());
  for (size_t i = 0; i < run.problem.variables.size(); ++i) {
    const Expr symbol = run.problem.variables[i].symbol;
    if (!present.contains(symbol)) continue;
    used_.push_back(i);
    for (std::vector<Expr>& level : path_)
      level.push_back(&level == &path_.front() ? symbol : run.problem.graph->symbol("path"));
  }

  std::vector<Expr> phases;
  for (const Expr node : nodes)
    if (node.op() == Op::sin || node.op() == Op::cos || node.op() == Op::tan) phases.push_back(node[0]);
  std::vector<Expr> speeds = by_theta(phases);
  std::erase_if(speeds, [](Expr speed) { return speed.is(0); });
  if (!speeds.empty()) phase_speeds_.emplace(enclosure(speeds, 2));

  for (int i = 0; i < derivative; ++i) expressions_ = by_theta(expressions_);
  std::vector<std::vector<Expr>> arguments(path_.begin(), path_.end() - 1);
  arguments.push_back({length_});
  values_.emplace(run.environment, expressions_,
                  Formula::Signature{.arguments = arguments, .calls = calls, .rounding = rounding});
}

std::vector<Expr> StepFunction::by_theta(std::span<const Expr> expressions) const {
  ExprMap<Expr> seeds{{run_.problem.time, length_}};
  for (size_t level = 0; level + 1 < path_.size(); ++level)
    for (size_t i = 0; i < used_.size(); ++i) seeds[path_[level][i]] = path_[level + 1][i];
  return differentiate(expressions, seeds);
}

Vec StepFunction::at(const DenseOutput& dense, Real theta) const {
  std::vector<Vec> arguments;
  for (DenseOutput level = dense; arguments.size() + 1 < path_.size(); level = level.derivative())
    arguments.push_back(level.at(theta));
  arguments.emplace_back(run_.builder, run_.config.real, std::vector{dense.length});
  return (*values_)(dense.time_at(theta), arguments);
}

Formula StepFunction::enclosure(std::span<const Expr> expressions, int calls) const {
  const Expr time = run_.problem.time;
  ExprMap<symbolic::Bounds> known{{time, {time, time + length_}}};
  std::vector<std::vector<Expr>> arguments;
  for (const std::vector<Expr>& level : path_) {
    std::vector<Expr> lows, highs;
    for (const Expr symbol : level)
      known[symbol] = {lows.emplace_back(time.graph().symbol("low")),
                       highs.emplace_back(time.graph().symbol("high"))};
    arguments.insert(arguments.end(), {lows, highs});
  }
  arguments.push_back({length_});
  std::vector<Expr> lows, highs;
  for (const auto& [low, high] : symbolic::enclose(expressions, known)) {
    lows.push_back(low);
    highs.push_back(high);
  }
  lows.append_range(highs);
  return {run_.environment, lows, {arguments, calls}};
}

Vec StepFunction::enclose(const Formula& enclosure, const DenseOutput& dense) const {
  std::vector<Vec> arguments;
  for (DenseOutput level = dense; arguments.size() < 2 * path_.size(); level = level.derivative()) {
    const auto [low, high] = level.bounds();
    arguments.insert(arguments.end(), {low, high});
  }
  arguments.emplace_back(run_.builder, run_.config.real, std::vector{dense.length});
  return enclosure(dense.start, arguments);
}

Real StepFunction::radians(const DenseOutput& dense) const {
  if (!phase_speeds_) return run_.number(0);
  const Real fastest = largest_magnitude(enclose(*phase_speeds_, dense));
  return select(is_finite(fastest), fastest, 0);
}

}  // namespace odec::integrate
