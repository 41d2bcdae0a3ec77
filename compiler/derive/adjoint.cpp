#include "compiler/derive/adjoint.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "compiler/derive/array_rates.h"
#include "compiler/derive/saltation.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/matrix.h"
#include "compiler/symbolic/pull_back.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using Kind = model::SummaryKind;
using symbolic::Op;
using Terms = std::vector<symbolic::WeightedRoot>;

constexpr size_t most_probes = 8;

// From 0.5 to 2.5, with no pattern.
double arbitrary(size_t i) { return 1.5 + std::sin(1.0 + static_cast<double>(i * i)); }

size_t find_summary(const Problem& problem, const std::string& name) {
  return std::ranges::find_if(problem.summaries,
                              [&](const Summary& each) { return each.name == name && !each.is_hidden; }) -
         problem.summaries.begin();
}

// The summary itself, or those that it combines.
std::vector<size_t> operands_of(const Problem& problem, size_t objective) {
  const Expr formula = problem.summaries[objective].formula;
  if (!formula) return {objective};
  const std::vector<Expr> nodes = post_order(std::span(&formula, 1));
  const ExprSet read(nodes.begin(), nodes.end());
  std::vector<size_t> operands;
  for (size_t i = 0; i < problem.summaries.size(); ++i)
    if (std::ranges::any_of(problem.summaries[i].symbols, [&](Expr symbol) { return read.contains(symbol); }))
      operands.push_back(i);
  return operands;
}

class AdjointMaker {
 public:
  explicit AdjointMaker(Problem& problem)
      : problem_(problem), graph_(*problem.graph), size_(problem.variables.size()) {
    for (const Variable& variable : problem.variables) {
      places_.emplace(variable.symbol, places_.size());
      adjoint_.costates.push_back(graph_.symbol("costate of " + variable.name));
    }
    places_.emplace(problem.time, size_);
    adjoint_.costates.push_back(graph_.symbol("costate of time"));
    for (const Perturbation& by : problem.perturbations) places_.emplace(by.symbol, places_.size());
    for (const auto& [symbol, _] : places_)
      if (symbol != problem.time) at_fixed_time_.insert(symbol);
    at_moving_time_ = at_fixed_time_;
    at_moving_time_.insert(problem.time);
    adjoint_.is_recording = graph_.symbol("is recording");
  }

  void set_objective(const std::string& name, bool is_summary) {
    adjoint_.objective = name;
    adjoint_.is_summary = is_summary;
    const Expr formula = is_summary ? add_operands(find_summary(problem_, name))
                                    : std::ranges::find(problem_.final, name, &SavedValue::name)->value;
    at_end_.push_back({formula, graph_.constant(1)});
    adjoint_.end = jump(at_end_, at_moving_time_);
  }

  Adjoint finish() && {
    add_flow();
    add_probes();
    for (const Event& event : problem_.events) add_event(event);
    add_shift();
    Terms initial;
    for (size_t i = 0; i < size_; ++i)
      initial.push_back({problem_.variables[i].initial, adjoint_.costates[i]});
    adjoint_.start = jump(initial, at_fixed_time_);
    return std::move(adjoint_);
  }

 private:
  // Adds the terms' derivatives to the costates, or to the values that they have in `bases`.
  AdjointJump jump(const Terms& terms, const ExprSet& by, std::map<size_t, Expr> bases = {}) const {
    for (const auto& [symbol, slope] : pull_back(terms, by)) {
      const size_t place = places_.at(symbol);
      Expr& value = bases.try_emplace(place, place <= size_ ? adjoint_.costates[place] : graph_.constant(0))
                        .first->second;
      value = value + slope;
    }
    AdjointJump result;
    for (const auto& [place, value] : bases) {
      place <= size_ ? result.costates.push_back(place) : result.names.push_back(place - size_ - 1);
      result.values.push_back(value);
    }
    return result;
  }

  // Returns the objective, as a formula of the operands' values.
  Expr add_operands(size_t objective) {
    Expr formula = problem_.summaries[objective].formula;
    for (const size_t place : operands_of(problem_, objective)) {
      const Summary& summary = problem_.summaries[place];
      Adjoint::Operand operand{place,
                               formula ? summary.symbols.front() : formula = graph_.symbol(summary.name),
                               graph_.symbol("rows")};
      const Expr weight = differentiate(formula, operand.value);
      if (summary.kind == Kind::loglik) {
        operand.cells = problem_.observations.cells;
        operand.row = jump({{summary.term, weight}}, at_fixed_time_);
      } else if (summary.kind == Kind::distance) {
        operand.cells = {graph_.symbol("datum")};
        const Expr slope = (summary.subject - operand.cells[0]) / (operand.rows * operand.value);
        operand.row =
            jump({{summary.subject, apply(Op::blend, operand.value, weight * slope, graph_.constant(0))}},
                 at_fixed_time_);
      } else {
        const Expr span = summary.kind == Kind::mean ? problem_.schedule.duration : graph_.constant(1);
        const Expr zero = graph_.constant(0);
        integrand_.push_back(
            {summary.subject, apply(Op::blend, span, weight / span, zero) * adjoint_.is_recording});
        // Over no time at all, a mean is its subject.
        at_end_.push_back({summary.subject, apply(Op::blend, span, zero, weight)});
      }
      adjoint_.operands.push_back(std::move(operand));
    }
    adjoint_.has_integrand = !integrand_.empty();
    return formula;
  }

  Terms hamiltonian(const ExprMap<Expr>& rates) const {
    Terms terms = integrand_;
    for (size_t i = 0; i < size_; ++i)
      terms.push_back({rates.at(problem_.variables[i].symbol), adjoint_.costates[i]});
    return terms;
  }

  Expr sum_of(const Terms& terms) const {
    Expr sum = graph_.constant(0);
    for (const auto& [root, weight] : terms) sum = sum + root * weight;
    return sum;
  }

  void add_flow() {
    const ExprMap<Expr> slopes = pull_back(hamiltonian(problem_.rates()), at_fixed_time_);
    const auto slope_by = [&](Expr symbol) {
      return slopes.contains(symbol) ? slopes.at(symbol) : graph_.constant(0);
    };
    for (const Variable& variable : problem_.variables) adjoint_.rates.push_back(slope_by(variable.symbol));
    for (const Perturbation& by : problem_.perturbations) adjoint_.integrands.push_back(slope_by(by.symbol));
  }

  // A matrix of parameters has integrands uᵢ·vⱼ, with far fewer factors than products. A rule that resolves
  // each factor in a few products resolves the others too, so those are left out. The order is scattered,
  // lest one factor that is 0 hide many.
  std::vector<size_t> names_to_probe() const {
    constexpr int products_for_each_factor = 2;
    const std::vector<Expr>& integrands = adjoint_.integrands;
    const ExprSet with_time = dependents(integrands, {problem_.time});
    std::vector<size_t> order(integrands.size()), names;
    std::ranges::iota(order, 0);
    std::ranges::stable_sort(order, {}, arbitrary);
    ExprMap<int> seen;
    for (const size_t j : order) {
      const Expr e = integrands[j].op() == Op::negate ? integrands[j][0] : integrands[j];
      const bool is_product = e.op() == Op::multiply && !with_time.contains(e);
      const auto is_covered = [&](Expr factor) { return seen[factor] >= products_for_each_factor; };
      if (e.is(0) || (is_product && std::ranges::all_of(e.operands(), is_covered))) continue;
      names.push_back(j);
      if (is_product) ++seen[e[0]], ++seen[e[1]];
    }
    std::ranges::sort(names);
    return names;
  }

  // Each changes a block of parameters by about their own values, so that their units do not matter.
  void add_probes() {
    const std::vector<size_t> names = names_to_probe();
    const size_t count = std::min(names.size(), most_probes);
    for (size_t probe = 0; probe < count; ++probe) {
      Expr& sum = adjoint_.probes.emplace_back(graph_.constant(0));
      for (size_t k = probe * names.size() / count; k < (probe + 1) * names.size() / count; ++k) {
        const Perturbation& by = problem_.perturbations[names[k]];
        const Expr change = arbitrary(k) * apply(Op::blend, by.value, by.value, graph_.constant(1));
        sum = sum + change * adjoint_.integrands[names[k]];
      }
    }
  }

  void add_event(const Event& event) {
    Terms terms;
    std::map<size_t, Expr> overwritten;
    for (const auto& [target, value] : event.assignments) {
      terms.push_back({value, adjoint_.costates[places_.at(target)]});
      overwritten[places_.at(target)] = graph_.constant(0);
    }
    adjoint_.events.push_back(jump(terms, at_moving_time_, std::move(overwritten)));
  }

  // A later jump leaves more of H from before it, and less of that from after. The switch that causes it is
  // delayed by -(the change of its argument)/(the argument's rate).
  void add_shift() {
    ExprMap<Expr> direction;
    for (const Expr symbol : at_fixed_time_) direction[symbol] = graph_.constant(arbitrary(direction.size()));
    const std::vector<Expr> arguments = add_cause_of_jumps(problem_, direction);
    if (arguments.empty()) return;
    const ExprMap<Expr> arriving = rates_on_arrival(problem_, problem_.saltation);
    const Expr zero = graph_.constant(0), cause = problem_.saltation.shifts.front().symbol;
    adjoint_.after_jump = {{size_}, {}, {-sum_of(hamiltonian(problem_.rates()))}};

    const Expr by_time = adjoint_.costates[size_] + sum_of(hamiltonian(arriving));
    const std::vector<Expr> speeds = differentiate(arguments, arriving);
    Terms terms;
    for (size_t k = 0; k < arguments.size(); ++k) {
      const Expr is_cause =
          apply(Op::logical_and, apply(Op::equal, cause, zero + static_cast<double>(k + 1)), speeds[k]);
      terms.push_back({arguments[k], apply(Op::select, is_cause, -by_time / speeds[k], zero)});
    }
    adjoint_.before_jump = jump(terms, at_fixed_time_);
  }

  Problem& problem_;
  symbolic::Graph& graph_;
  size_t size_;
  ExprMap<size_t> places_;  // of the variables, then time, then the perturbations
  ExprSet at_fixed_time_;   // what is differentiated by
  ExprSet at_moving_time_;
  Terms integrand_;
  Terms at_end_;
  Adjoint adjoint_;
};

// From which the integrands follow with the least work: the parts that they share with one another or with
// the rates, or else they themselves, if they are fewer. What depends on time alone is left out, since it may
// need more precision than a stage's values have.
ExprSet factors_of_integrands(const Adjoint& adjoint, const ExprSet& variables) {
  std::vector<Expr> roots = adjoint.rates;
  roots.append_range(adjoint.integrands);
  const ExprMap<int> uses = count_uses(roots);
  const ExprSet varying = dependents(adjoint.integrands, variables);
  const auto is_factor = [&](Expr e) {
    return varying.contains(e) && !is_vector(e) && (uses.at(e) > 1 || variables.contains(e));
  };
  ExprSet factors, whole;
  for (const Expr node : post_order(adjoint.integrands, is_factor))
    if (is_factor(node)) factors.insert(node);
  for (const Expr integrand : adjoint.integrands)
    if (varying.contains(integrand)) whole.insert(integrand);
  return factors.size() < whole.size() ? factors : whole;
}

// The by-products still read the solution's symbols.
void split_integrands(Adjoint& adjoint, const Problem& problem) {
  ExprSet variables(adjoint.costates.begin(), adjoint.costates.end());
  for (const Variable& variable : problem.variables) variables.insert(variable.symbol);
  auto& [integrands, symbols, by_products] = adjoint.factored;
  by_products = factors_of_integrands(adjoint, variables).values();
  ExprMap<Expr> symbol_of;
  for (const Expr factor : by_products)
    symbol_of[factor] = symbols.emplace_back(problem.graph->symbol("factor"));
  integrands = substitute(adjoint.integrands, symbol_of);
  by_products.append_range(adjoint.probes);
}

}  // namespace

std::vector<Expr*> Adjoint::expressions() {
  std::vector<std::vector<Expr>*> lists{&rates, &integrands, &probes};
  for (AdjointJump* each : {&end, &after_jump, &before_jump, &start}) lists.push_back(&each->values);
  for (AdjointJump& each : events) lists.push_back(&each.values);
  for (Operand& operand : operands) lists.push_back(&operand.row.values);
  std::vector<Expr*> found;
  for (std::vector<Expr>* list : lists)
    for (Expr& e : *list) found.push_back(&e);
  return found;
}

std::string_view obstacle_to_reverse_mode(const Problem& problem, const std::string& name, bool is_summary) {
  if (problem.has_constraints()) return "constraints";
  if (!problem.noises.empty()) return "noise";
  if (!problem.delays.empty()) return "delays";
  if (!problem.surfaces.empty() && problem.surfaces.front().is_held) return "sliding or resting contact";
  if (problem.regimen.is_used) return "dosing records or `dose` statements";
  for (const Event& event : problem.events)
    if (event.delay || event.priority || !event.captures.empty() || !event.draws.empty())
      return "events with delays, priorities, captures or draws";
  if (std::ranges::contains(problem.summaries, Kind::lyapunov, &Summary::kind)) return "Lyapunov exponents";
  if (!is_summary) return {};
  for (const size_t operand : operands_of(problem, find_summary(problem, name))) {
    const Kind kind = problem.summaries[operand].kind;
    if (kind != Kind::mean && kind != Kind::integral && kind != Kind::distance && kind != Kind::loglik)
      return "this kind of summary";
  }
  return {};
}

void add_adjoint(Problem& problem, const std::string& name, bool is_summary) {
  write_out_arrays(problem);
  AdjointMaker maker(problem);
  if (!name.empty()) maker.set_objective(name, is_summary);
  const auto adjoint = std::make_shared<Adjoint>(std::move(maker).finish());
  ExprMap<Expr> unperturbed;
  for (const Perturbation& by : problem.perturbations) unperturbed[by.symbol] = problem.graph->constant(0);
  std::vector<Expr*> expressions = problem.all_expressions();
  expressions.append_range(adjoint->expressions());
  rewrite_in_place(expressions, [&](auto roots) { return substitute(roots, unperturbed); });
  problem.adjoint = adjoint;
}

Problem backward_problem(const Problem& problem, size_t degree) {
  symbolic::Graph& graph = *problem.graph;
  const auto adjoint = std::make_shared<Adjoint>(*problem.adjoint);
  Problem backward = problem;
  backward.adjoint = adjoint;
  backward.final.clear();
  backward.series.clear();
  backward.summaries.clear();
  backward.domain_margins.clear();

  const Expr end = graph.symbol("end"), last = graph.symbol("θ"), per_length = graph.symbol("per length");
  backward.forward_step.times = {end, last, per_length};
  const ExprMap<Expr> reversed{{problem.time, end - problem.time}};
  rewrite_in_place(adjoint->expressions(), [&](auto roots) { return substitute(roots, reversed); });

  const size_t size = problem.variables.size();
  std::vector<Expr>& coefficients = backward.forward_step.coefficients;
  std::generate_n(std::back_inserter(coefficients), (degree + 1) * size,
                  [&] { return graph.symbol("coefficient"); });
  const Expr theta = last - problem.time * per_length;
  ExprMap<Expr> interpolated;
  for (size_t i = 0; i < size; ++i) {
    Expr& value = interpolated[problem.variables[i].symbol] = coefficients[degree * size + i];
    for (size_t k = degree; k-- > 0;) value = coefficients[k * size + i] + theta * value;
    backward.forward_step.states.push_back(value);
  }
  coefficients.push_back(adjoint->is_recording);
  for (const Adjoint::Operand& operand : adjoint->operands)
    coefficients.insert(coefficients.end(), {operand.value, operand.rows});

  split_integrands(*adjoint, problem);
  adjoint->factored.by_products = substitute(adjoint->factored.by_products, interpolated);
  const std::vector<Expr> rates = substitute(adjoint->rates, interpolated);
  for (size_t i = 0; i < size; ++i)
    backward.variables[i] = {
        adjoint->costates[i].name(), {}, adjoint->costates[i], graph.constant(1), rates[i]};
  return backward;
}

}  // namespace odec::derive
