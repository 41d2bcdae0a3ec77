#include "compiler/derive/tangents.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "compiler/derive/run_inputs.h"
#include "compiler/derive/saltation.h"
#include "compiler/support/diagnostics.h"
#include "compiler/support/labels.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using Kind = model::SummaryKind;
using symbolic::Op;

bool is_lyapunov(const Summary& summary) { return summary.kind == Kind::lyapunov; }

bool has_state_jumps(const Problem& problem) {
  return !std::ranges::all_of(problem.state_switches, &Switch::is_kink);
}

std::string derivative_name(const std::string& of, const Perturbation& by) {
  return derivative_label(of, by.of.name, by.of.is_state);
}

// Gives a copy of a saved value or a summary the names of its derivative.
template <class Output>
Output named_as_derivative(Output output, const Perturbation& by) {
  output.derivative = {output.array.name.empty() ? output.name : output.array.name, by.of.name};
  output.name = derivative_name(output.name, by);
  output.array.name = derivative_name(output.derivative.output, by);
  return output;
}

void check_supported(const Problem& problem) {
  const auto refuse = [](std::string_view what) {
    throw UserError(fmt::format("--sensitivity and lyapunov() do not support {}", what));
  };
  ExprSet perturbed;
  for (const Perturbation& perturbation : problem.perturbations) perturbed.insert(perturbation.symbol);
  const auto moves = [&](Expr e) { return dependents(std::span(&e, 1), perturbed).contains(e); };
  if (moves(problem.schedule.start + problem.schedule.warmup + problem.schedule.duration))
    refuse("a start, warm-up or duration that depends on a chosen name");

  const bool has_moving_switches =
      has_state_jumps(problem) || std::ranges::any_of(problem.time_switches, moves, &Switch::argument);
  if (has_moving_switches && problem.has_constraints())
    refuse("constraints together with events or switches whose time can shift");
  if (has_moving_switches && !problem.noises.empty())
    refuse("noise together with events or switches whose time can shift");
  if (!problem.noises.empty() && std::ranges::any_of(problem.summaries, is_lyapunov))
    refuse("the Lyapunov exponent of a model with noise");
  if (problem.has_delayed_events()) refuse("events with a delay");
  for (const Event& event : problem.events) {
    for (const Summary& summary : problem.summaries) {
      const bool is_extreme = summary.kind == Kind::min || summary.kind == Kind::max;
      if (event.stops && !perturbed.empty() &&
          (summary.kind == Kind::mean || (is_extreme && !event.assignments.empty())))
        refuse(fmt::format("the summary `{}` together with `stop`", summary.name));
    }
  }
}

class TangentAdder {
 public:
  explicit TangentAdder(Problem& problem)
      : problem_(problem), primal_(problem), jacobian_(jacobian(problem.equations(), problem.symbols())) {
    if (has_state_jumps(problem))
      for (size_t i = 0; i < problem.differential; ++i)
        problem.saltation.slopes.push_back(problem.graph->symbol("slope"));
  }

  void add_sensitivity(const Perturbation& by, bool are_settable) {
    const Direction direction =
        add_direction(by.symbol, [&](const Variable& of) { return derivative_name(of.name, by); });
    const std::vector<Expr> initial = differentiate(initial_values(), {{by.symbol, one()}});
    for (size_t i = 0; i < initial.size(); ++i) {
      Variable& variable = tangent(direction, i);
      const bool is_settable = are_settable && primal_.variables[i].declared >= 0;
      variable.initial = is_settable
                             ? make_settable(problem_, {.name = variable.name, .is_state = true}, initial[i])
                             : initial[i];
    }

    for (const auto outputs : {&Problem::final, &Problem::series}) {
      const std::vector<Expr> derivatives =
          differentiate(values_of(primal_.*outputs), direction.seeds_in_jump());
      for (size_t i = 0; i < derivatives.size(); ++i)
        (problem_.*outputs).emplace_back(named_as_derivative((primal_.*outputs)[i], by)).value =
            derivatives[i];
    }
    for (const Summary& summary : primal_.summaries) add_derivative(summary, direction, by);
    add_saltation(problem_, primal_, direction, one());
  }

  void add_lyapunov() {
    const Direction direction = add_direction({}, [](const Variable& of) { return "tangent of " + of.name; });
    LyapunovTangent& lyapunov = problem_.lyapunov;
    lyapunov = {problem_.graph->constant(0), problem_.graph->symbol("decay"),
                problem_.graph->symbol("offset")};
    const auto is_held = [](const Variable& variable) { return variable.equation.is(0); };
    const bool is_map = std::ranges::all_of(primal_.variables, is_held);
    for (size_t i = 0; i < primal_.differential; ++i) {
      Variable& v = tangent(direction, i);
      // In no special direction. Beside a flow, what only events assign would hold the exponent up at 0.
      v.initial = problem_.graph->constant(
          is_held(primal_.variables[i]) && !is_map ? 0 : 1.5 + std::sin(1.0 + i * i));
      v.equation = v.equation + lyapunov.decay * v.symbol;
      lyapunov.square = lyapunov.square + v.symbol * v.symbol;
    }
    for (Summary& summary : problem_.summaries)
      if (is_lyapunov(summary))
        summary.subject =
            0.5 * apply(Op::log, lyapunov.square) + (lyapunov.offset - lyapunov.decay * problem_.time);
    add_saltation(problem_, primal_, direction, 1 / apply(Op::sqrt, lyapunov.square));
  }

  // Differential variables go before algebraic ones again.
  void finish() {
    const size_t size = primal_.variables.size();
    std::vector<Variable> differential, algebraic;
    for (size_t i = 0; i < problem_.variables.size(); ++i)
      (i % size < primal_.differential ? differential : algebraic).push_back(problem_.variables[i]);
    problem_.differential = differential.size();
    problem_.variables = std::move(differential);
    problem_.variables.insert(problem_.variables.end(), algebraic.begin(), algebraic.end());
  }

 private:
  Expr one() const { return problem_.graph->constant(1); }
  Variable& tangent(const Direction& direction, size_t i) {
    return problem_.variables[direction.first_variable + i];
  }

  std::vector<Expr> initial_values() const {
    std::vector<Expr> values(primal_.variables.size());
    std::ranges::transform(primal_.variables, values.begin(), &Variable::initial);
    return values;
  }

  // The rates are written with the Jacobian's own entries, which all directions share, and by which an
  // implicit method sees that it can share their factors.
  Direction add_direction(Expr perturbation, const std::function<std::string(const Variable&)>& name_of) {
    Direction direction{problem_.variables.size(), problem_.time, problem_.graph->symbol("shift")};
    if (perturbation) direction.seeds[perturbation] = one();
    std::vector<Expr> rates = differentiate(primal_.equations(), direction.seeds);
    for (const Variable& variable : primal_.variables) {
      const Expr symbol = direction.seeds[variable.symbol] = problem_.graph->symbol(name_of(variable));
      problem_.variables.push_back({symbol.name(), variable.span, symbol, problem_.graph->constant(0)});
    }
    for (const auto& [row, column, value] : jacobian_)
      rates[row] = rates[row] + value * tangent(direction, column).symbol;
    for (size_t i = 0; i < rates.size(); ++i) tangent(direction, i).equation = rates[i];
    for (const Expr invariant : differentiate(primal_.invariants, direction.seeds))
      problem_.invariants.push_back(invariant);

    ExprMap<Expr> seeds = direction.seeds_in_jump();
    for (size_t i = 0; i < primal_.events.size(); ++i) {
      for (const auto& [symbol, value] : primal_.events[i].captures) {
        seeds[symbol] = problem_.graph->symbol("tangent of " + symbol.name());
        problem_.events[i].captures.push_back({seeds.at(symbol), differentiate(value, seeds)});
      }
      for (const auto& [target, value] : primal_.events[i].assignments)
        problem_.events[i].assignments.push_back({seeds.at(target), differentiate(value, seeds)});
    }
    return direction;
  }

  void add_derivative(Summary summary, const Direction& direction, const Perturbation& by) {
    const Expr subject = summary.subject;
    if (summary.kind == Kind::mean || summary.kind == Kind::integral) {
      // A later jump leaves more of the value from before it, and less of that from after.
      summary.subject = differentiate(subject, direction.seeds);
      summary.gain_at_jump = subject * direction.shift;
    } else if (summary.kind == Kind::min || summary.kind == Kind::max) {
      summary.tangent = differentiate(subject, direction.seeds);
      if (jumps_can_shift(primal_))
        summary.tangent =
            summary.tangent +
            differentiate(subject, rates_on_arrival(primal_, problem_.saltation)) * direction.shift;
    } else if (summary.kind == Kind::distance) {
      summary.tangent = differentiate(subject, direction.seeds);
    } else {
      return;
    }
    problem_.summaries.push_back(named_as_derivative(std::move(summary), by));
  }

  Problem& problem_;
  const Problem primal_;
  std::vector<symbolic::MatrixEntry> jacobian_;
};

}  // namespace

void add_tangents(Problem& problem, bool are_settable) {
  const bool wants_exponent = std::ranges::any_of(problem.summaries, is_lyapunov);
  if (problem.perturbations.empty() && !wants_exponent) return;
  check_supported(problem);
  TangentAdder adder(problem);
  ExprMap<Expr> unperturbed;
  for (const Perturbation& perturbation : problem.perturbations) {
    adder.add_sensitivity(perturbation, are_settable);
    unperturbed[perturbation.symbol] = problem.graph->constant(0);
  }
  if (wants_exponent) adder.add_lyapunov();
  adder.finish();
  rewrite_in_place(problem.all_expressions(), [&](auto roots) { return substitute(roots, unperturbed); });
}

}  // namespace odec::derive
