#include "compiler/derive/tangents.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "compiler/derive/delayed_tangents.h"
#include "compiler/derive/event_tangents.h"
#include "compiler/derive/regimen.h"
#include "compiler/derive/run_inputs.h"
#include "compiler/derive/saltation.h"
#include "compiler/support/diagnostics.h"
#include "compiler/support/labels.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/matrix.h"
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

  for (const Expr interval :
       {problem.schedule.save_every, problem.schedule.summary_every, problem.schedule.sample_every})
    if (interval && moves(interval))
      refuse("times of saving, windows or samples that depend on a chosen name");

  const bool has_moving_switches = has_state_jumps(problem) || problem.has_delayed_events() ||
                                   has_moving_arrivals(problem, perturbed) ||
                                   std::ranges::any_of(problem.time_switches, moves, &Switch::argument);
  if (has_moving_switches && problem.has_constraints())
    refuse("constraints together with events or switches whose time can shift");
  if (has_moving_switches && !problem.noises.empty())
    refuse("noise together with events or switches whose time can shift");
  if (!problem.noises.empty() && std::ranges::any_of(problem.summaries, is_lyapunov))
    refuse("the Lyapunov exponent of a model with noise");
  if ((!problem.delays.empty() || problem.has_delayed_events()) &&
      std::ranges::any_of(problem.summaries, is_lyapunov))
    refuse("the Lyapunov exponent of a model with delays");
  for (const Event& event : problem.events) {
    for (const Summary& summary : problem.summaries) {
      const bool is_extreme = summary.kind == Kind::min || summary.kind == Kind::max;
      if (event.stops && !perturbed.empty() &&
          (summary.kind == Kind::mean || (is_extreme && !event.assignments.empty())))
        refuse(fmt::format("the summary `{}` together with `stop`", summary.name));
    }
  }
}

// What the rates are linear in, with factors that depend on no variable.
std::vector<Expr> fluxes_of(const Problem& problem) {
  const std::vector<Expr> rates = problem.equations(), symbols = problem.symbols();
  const ExprSet varying = dependents(rates, {symbols.begin(), symbols.end()});
  const auto is_flux = [&](Expr e) {
    if (e.op() == Op::multiply) return varying.contains(e[0]) && varying.contains(e[1]);
    if (e.op() == Op::divide) return varying.contains(e[1]);
    return e.op() != Op::add && e.op() != Op::subtract && e.op() != Op::negate;
  };
  std::vector<Expr> fluxes = post_order(rates, [&](Expr e) { return !varying.contains(e) || is_flux(e); });
  std::erase_if(fluxes, [&](Expr e) { return !varying.contains(e) || !is_flux(e); });
  return fluxes;
}

class TangentAdder {
 public:
  explicit TangentAdder(Problem& problem)
      : problem_(problem),
        primal_(problem),
        fluxes_(fluxes_of(problem)),
        jacobian_(jacobian(fluxes_, problem.symbols(), symbolic::Products::held)) {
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
    add_summary_derivatives(direction, by);
    add_saltation(problem_, primal_, direction);
  }

  void add_lyapunov(size_t count) {
    const auto is_held = [](const Variable& variable) { return variable.equation.is(0); };
    const bool is_map = std::ranges::all_of(primal_.variables, is_held);
    const size_t size = primal_.differential;
    const size_t held = is_map ? 0 : std::ranges::count_if(std::span(primal_.variables).first(size), is_held);
    if (count > 1 && count + held + primal_.invariants.size() > size)
      throw UserError(fmt::format("lyapunov({}) asks for more exponents than the {} that the model has",
                                  count, size - held - primal_.invariants.size()));
    LyapunovTangents& lyapunov = problem_.lyapunov = {.decay = problem_.graph->symbol("decay"), .size = size};
    for (size_t j = 0; j < count; ++j) {
      const Direction direction =
          add_direction({}, [](const Variable& of) { return "tangent of " + of.name; });
      if (j == 0) lyapunov.first = tangent(direction, 0).symbol;
      lyapunov.offsets.push_back(problem_.graph->symbol("offset"));
      for (size_t i = 0; i < size; ++i) {
        Variable& v = tangent(direction, i);
        // In no special direction. Beside a flow, what only events assign would hold an exponent up at 0.
        const double entry = (j == 0 ? 1.5 : 0) + std::sin(1.0 + (i + j * size) * (i + j * size));
        v.initial = problem_.graph->constant(is_held(primal_.variables[i]) && !is_map ? 0 : entry);
        v.equation = v.equation + lyapunov.decay * v.symbol;
      }
      add_saltation(problem_, primal_, direction);
    }
  }

  // Differential variables go before algebraic ones again.
  void finish() {
    const size_t size = primal_.variables.size();
    std::vector<Variable> differential, algebraic;
    for (size_t i = 0; i < problem_.variables.size(); ++i)
      (i % size < primal_.differential ? differential : algebraic).push_back(problem_.variables[i]);
    problem_.differential = differential.size();
    problem_.variables = std::move(differential);
    problem_.variables.append_range(algebraic);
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

  // The fluxes' tangents are written with their Jacobian's entries, which all directions share, and by which
  // an implicit method sees that it can share their factors. They are summed as the fluxes are, so that a
  // conserved sum cancels exactly: an entry of the rates' Jacobian would round a slow flux into a fast one.
  Direction add_direction(Expr perturbation, const std::function<std::string(const Variable&)>& name_of) {
    Direction direction{problem_.variables.size(), problem_.time, problem_.graph->symbol("shift")};
    if (perturbation) direction.seeds[perturbation] = one();
    seed_taps(primal_, direction.seeds);
    if (perturbation) seed_infusions(problem_, direction);
    ExprMap<Expr> of_fluxes = direction.seeds;
    std::vector<Expr> changes = differentiate(fluxes_, direction.seeds);
    for (const Variable& variable : primal_.variables) {
      const Expr symbol = direction.seeds[variable.symbol] = problem_.graph->symbol(name_of(variable));
      problem_.variables.push_back({symbol.name(), variable.span, symbol, problem_.graph->constant(0)});
    }
    add_tangent_taps(problem_, primal_, direction.seeds);
    for (const auto& [row, column, value] : jacobian_)
      changes[row] = changes[row] + value * tangent(direction, column).symbol;
    for (size_t i = 0; i < fluxes_.size(); ++i) of_fluxes[fluxes_[i]] = changes[i];
    std::vector<Expr> rates = differentiate(primal_.equations(), of_fluxes);
    add_change_through_products(direction, rates);
    for (size_t i = 0; i < rates.size(); ++i) tangent(direction, i).equation = rates[i];
    for (const Expr invariant : differentiate(primal_.invariants, direction.seeds))
      problem_.invariants.push_back(invariant);

    add_event_tangents(problem_, primal_, direction);
    if (perturbation) add_dose_derivatives(problem_, direction);
    return direction;
  }

  // The Jacobian leaves out products with large matrices, since their derivatives are products again.
  void add_change_through_products(const Direction& direction, std::vector<Expr>& rates) {
    if (!symbolic::has_products(primal_.equations())) return;
    std::vector<Expr> products = post_order(primal_.equations());
    std::erase_if(products, [](Expr e) { return e.op() != symbolic::Op::dot; });
    ExprMap<Expr> of_variables, of_products;
    for (const Expr symbol : primal_.symbols()) of_variables[symbol] = direction.seeds.at(symbol);
    const std::vector<Expr> slopes = differentiate(products, of_variables);
    for (size_t i = 0; i < products.size(); ++i) of_products[products[i]] = slopes[i];
    const std::vector<Expr> changes = differentiate(primal_.equations(), of_products);
    for (size_t i = 0; i < rates.size(); ++i) rates[i] = rates[i] + changes[i];
  }

  // A combination has a derivative if all of its operands have one.
  void add_summary_derivatives(const Direction& direction, const Perturbation& by) {
    const size_t first = problem_.summaries.size();
    for (const Summary& summary : primal_.summaries) add_derivative(summary, direction, by);
    ExprMap<Expr> seeds{{by.symbol, one()}};
    for (Summary& derivative : std::span(problem_.summaries).subspan(first))
      for (Expr& symbol : derivative.symbols)
        symbol = seeds.emplace(symbol, problem_.graph->symbol(derivative.name)).first->second;
    ExprSet without_derivative;
    for (const Summary& summary : primal_.summaries)
      for (const Expr symbol : summary.symbols)
        if (!seeds.contains(symbol)) without_derivative.insert(symbol);
    for (Summary summary : primal_.summaries) {
      if (!summary.formula || !dependents(std::span(&summary.formula, 1), without_derivative).empty())
        continue;
      summary.formula = differentiate(summary.formula, seeds);
      problem_.summaries.push_back(named_as_derivative(std::move(summary), by));
    }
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
    } else if (summary.kind == Kind::loglik) {
      summary.term = differentiate(summary.term, direction.seeds);
    } else if (summary.kind == Kind::distance) {
      summary.tangent = differentiate(subject, direction.seeds);
    } else {
      return;
    }
    problem_.summaries.push_back(named_as_derivative(std::move(summary), by));
  }

  Problem& problem_;
  const Problem primal_;
  std::vector<Expr> fluxes_;
  std::vector<symbolic::MatrixEntry> jacobian_;  // of those
};

}  // namespace

void check_differentiable(const Problem& problem) { check_supported(problem); }

void add_tangents(Problem& problem, bool are_settable) {
  size_t exponents = 0;
  for (const Summary& summary : problem.summaries)
    if (is_lyapunov(summary))
      exponents = std::max<size_t>({exponents, 1, static_cast<size_t>(summary.amount)});
  if (problem.perturbations.empty() && exponents == 0) return;
  check_supported(problem);
  TangentAdder adder(problem);
  ExprMap<Expr> unperturbed;
  for (const Perturbation& perturbation : problem.perturbations) {
    adder.add_sensitivity(perturbation, are_settable);
    unperturbed[perturbation.symbol] = problem.graph->constant(0);
  }
  if (exponents > 0) adder.add_lyapunov(exponents);
  adder.finish();
  rewrite_in_place(problem.all_expressions(), [&](auto roots) { return substitute(roots, unperturbed); });
}

}  // namespace odec::derive
