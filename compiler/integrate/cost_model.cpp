// At equal error, a method of order p takes steps in proportion to rtol^(-1/p), and an explicit one at least
// as many as its stability needs. Its time is that, times the operations in a step, times a penalty for the
// values that a GPU thread cannot keep in registers. The constants are fitted to the step counts of the
// models in bench/.
#include "compiler/integrate/cost_model.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "compiler/derive/domain_edges.h"
#include "compiler/derive/taylor_series.h"
#include "compiler/integrate/implicit_layout.h"
#include "compiler/numerics/formula.h"
#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/traverse.h"

namespace odec::integrate {
namespace {

using derive::Problem;
using kernel::Type;
using numerics::EvaluationCost;
using symbolic::Expr;
using symbolic::Op;

// Of judging a step and choosing the next.
constexpr double control_operations = 70;
// How many steps a Runge-Kutta method takes for each of a Taylor series of the same order.
constexpr double runge_kutta_steps = 0.9;
// Beyond this a series is no cheaper than stages are, and it takes long to find that out.
constexpr double most_operations_for_taylor = 400;
// The rounding of a tableau is the same error in every step, which no compensation removes: over a thousand
// orbits it outweighs a tolerance below this. A series has no such error, and is worth a higher price there.
constexpr double rtol_of_tableaus = 3e-15, most_operations_for_precise_taylor = 1500;

struct MethodEstimate {
  Method method;
  double steps;
  double operations;  // in a step
  double penalty;

  double time() const { return steps * operations * penalty; }
};

EvaluationCost rate_cost(const Problem& problem) {
  return numerics::evaluation_cost(problem.equations(), problem.symbols(), problem.time);
}

// The steps that accuracy needs, for each of a pilot run's.
double steps_per_pilot_step(int order, Type real, double rtol) {
  constexpr double at_unit_tolerance = 0.18;
  return at_unit_tolerance * std::pow(std::clamp(rtol, numerics::epsilon(real), 1e-2), -1.0 / order);
}

double count_steps(const Method& method, double per_pilot_step, const PilotRun& pilot) {
  double steps = 0;
  for (const double reach : pilot.reaches) steps += std::max(per_pilot_step, reach / method.stability);
  return std::max(steps, per_pilot_step);
}

double spilled_registers(double live_values, Type real) {
  // A thread has 255 registers, of which the loop around the step takes some.
  constexpr double free_registers = 230;
  return std::max(live_values * size_in_bytes(real) / 4 - free_registers, 0.0);
}

double spill_penalty(double live_values, Type real) {
  constexpr double spilled_for_double_time = 300, worst_penalty = 3;
  return std::min(1 + spilled_registers(live_values, real) / spilled_for_double_time, worst_penalty);
}

// What slows a series. A thread has neither a team nor shared memory for what it spills, while a CPU's stack
// is in its cache. Between orders that all spill there, it is long code that counts: it outgrows the cache of
// decoded instructions.
enum class SeriesLimit { gpu_spills, cpu_spills, cpu_decoding };

double series_penalty(SeriesLimit limit, double operations, double live_values, Type real) {
  constexpr double spilled_for_double_time = 100, worst_cpu_spills = 3;
  constexpr double operations_for_double_time = 5000, worst_decoding = 1.6;
  if (limit == SeriesLimit::cpu_decoding)
    return std::min(1 + operations / operations_for_double_time, worst_decoding);
  const double penalty = 1 + spilled_registers(live_values, real) / spilled_for_double_time;
  return limit == SeriesLimit::cpu_spills ? std::min(penalty, worst_cpu_spills) : penalty;
}

double count_nonzero(const Matrix& rows) {
  double count = 0;
  for (const Weights& row : rows) count += std::ssize(row) - std::ranges::count(row, 0.0);
  return count;
}

double runge_kutta_operations(const Method& method, double size, double rate_operations) {
  constexpr double norm_operations = 7;
  const double terms = count_nonzero(method.a) + count_nonzero(method.coupling) +
                       count_nonzero({method.b, method.error, method.coarse_error});
  return control_operations + std::max<double>(method.c.size(), 1) * rate_operations +
         size * (terms + norm_operations);
}

double runge_kutta_live_values(const Method& method, double size) {
  return size * (2 + 0.55 * method.c.size());
}

// How many of the equations differ in more than their leaves.
size_t count_shapes(const Problem& problem) {
  const std::vector<Expr> equations = problem.equations();
  std::map<std::pair<Op, std::multiset<size_t>>, size_t> numbers;
  symbolic::ExprMap<size_t> shapes;
  for (const Expr node : post_order(equations)) {
    std::multiset<size_t> operands;
    for (const Expr operand : node.operands()) operands.insert(shapes.at(operand));
    shapes[node] = numbers.try_emplace({node.op(), operands}, numbers.size()).first->second;
  }
  std::set<size_t> distinct;
  for (const Expr equation : equations) distinct.insert(shapes.at(equation));
  return distinct.size();
}

// Whether a thread would spend its time on spilled stages, and a team could share the equations evenly: they
// are light and alike, as a stencil's are. Those of a ring or a chain stay in the team's registers, and so
// gain as soon as a thread is full.
bool outgrows_thread(const Method& method, const Problem& problem, Type real) {
  constexpr double full_thread = 230, spilling_thread = 380;  // registers
  constexpr double most_operations_per_equation = 12;
  constexpr size_t least_equations_per_shape = 6, shapes_of_chain = 2;
  const size_t size = problem.variables.size();
  const double registers = runge_kutta_live_values(method, size) * size_in_bytes(real) / 4;
  if (registers <= full_thread || rate_cost(problem).operations > most_operations_per_equation * size)
    return false;
  const size_t shapes = count_shapes(problem);
  return shapes * least_equations_per_shape <= size &&
         (shapes <= shapes_of_chain || registers > spilling_thread);
}

// Whether explicit stages, unrolled, would be much more than the 32 KiB of code that the nearest cache of a
// GPU or a CPU holds.
bool outgrows_cache(const Method& method, const Problem& problem) {
  constexpr double most_operations = 2500;
  return method.family == Family::explicit_rk && !kernel::Layout().is_rolled(problem.variables.size()) &&
         method.c.size() > 2 && method.c.size() * rate_cost(problem).operations > most_operations;
}

MethodEstimate runge_kutta(std::string_view name, const Problem& problem, const EvaluationCost& rates,
                           Type real, double rtol, const PilotRun& pilot) {
  Method method = find_method(name);
  const auto size = static_cast<double>(problem.variables.size());
  double operations = runge_kutta_operations(method, size, rates.operations);
  const bool is_interpolated = !problem.state_switches.empty() || !problem.summaries.empty();
  if (is_interpolated) operations += method.dense.c.size() * (rates.operations + size * method.c.size());
  // Longer steps are rejected more often, and gain nothing where stability or a switch ends them.
  const double waste =
      std::pow(problem.has_breakpoints() || !problem.state_switches.empty() ? 1.15 : 1.06, method.order - 3);
  // At one tolerance, the higher orders leave a smaller error.
  const double caution = method.order > 5 ? 0.88 : 1;
  const double live_values = runge_kutta_live_values(method, size);
  const double steps = count_steps(
      method, runge_kutta_steps * waste * caution * steps_per_pilot_step(method.order, real, rtol), pilot);
  return {std::move(method), steps, operations, spill_penalty(live_values, real)};
}

EvaluationCost series_cost(const Problem& problem, int order) {
  std::vector<Expr> moving = problem.symbols();
  const Expr scale = moving.emplace_back(problem.graph->symbol("h"));
  return numerics::evaluation_cost(taylor_coefficients(problem, scale, order), moving, problem.time);
}

double taylor_operations(double series_operations, double size, int order) {
  return control_operations + series_operations + size * (2.5 * order + 12);
}

// The operations are quadratic in the order, and the live values linear, so three short series give them all.
MethodEstimate best_taylor(const Problem& problem, Type real, double rtol, const PilotRun& pilot,
                           SeriesLimit limit) {
  const EvaluationCost first = series_cost(problem, 1), second = series_cost(problem, 4),
                       third = series_cost(problem, 7);
  const double slope = (second.operations - first.operations) / 3,
               bend = (third.operations - 2 * second.operations + first.operations) / 18;
  const auto size = static_cast<double>(problem.variables.size());

  // Higher orders take steps in which a solution can decay by more than the tolerance makes up for.
  const double highest_order =
      std::clamp(4.01 - 1.5 * std::log10(rtol), 6.0, real == Type::f32 ? 12.0 : 24.0);
  std::optional<MethodEstimate> best;
  for (int order = 6; order <= highest_order; order += 2) {
    const double series = first.operations + (order - 1) * (slope + (order - 4) * std::max(bend, 0.0));
    const double operations = taylor_operations(series, size, order);
    const double live_values = third.live_values + (order - 7) * (third.live_values - second.live_values) / 3;
    const double waste =
        std::pow(problem.has_breakpoints() || !problem.state_switches.empty() ? 1.08 : 1.005, order);
    Method method = taylor_method(order);
    const double steps = count_steps(method, waste * steps_per_pilot_step(order, real, rtol), pilot);
    const MethodEstimate estimate{std::move(method), steps, operations,
                                  series_penalty(limit, operations, live_values + size, real)};
    if (!best || estimate.time() < best->time()) best = estimate;
  }
  return *best;
}

// A series holds only up to the next kink, and one about a removable singularity only near it.
bool is_analytic(const Problem& problem) {
  const std::vector<Expr> rates = rewrite(problem.equations(), [](Expr, Expr e) {
    if (!has_limited_domain(e)) return e;
    std::vector<Expr> operands(e.operands().begin(), e.operands().end());
    operands[0] = derive::without_clamp(e[0]);
    return with_operands(e, operands);
  });
  symbolic::Facts facts(problem.moving_symbols());
  return std::ranges::none_of(post_order(rates), [&](Expr e) {
    return traits(e.op()).continuity != symbolic::Continuity::smooth && facts.varies(e);
  });
}

// Operations of a Rosenbrock step. Its Jacobian and its solves run at a lower rate than the counts suggest,
// and loops over index tables at a far lower one.
double implicit_operations(const Method& method, const Problem& problem, const PilotRun& pilot) {
  constexpr double unrolled_slowness = 1.5, rolled_slowness = 3, unplanned_multiple = 20;
  const double stages =
      runge_kutta_operations(method, problem.variables.size(), rate_cost(problem).operations);
  if (!pilot.lu_operations) return unplanned_multiple * stages;
  const bool is_rolled = kernel::Layout().is_rolled(problem.variables.size()) ||
                         *pilot.lu_operations > kernel::Layout().most_unrolled_lu_operations;
  return unrolled_slowness * stages + (is_rolled ? rolled_slowness : unrolled_slowness) *
                                          (*pilot.lu_operations + method.c.size() * pilot.solve_operations);
}

// There a series gains nothing on stages, and leaves the most error in the fast modes.
bool is_held_by_stability(const MethodEstimate& estimate, Type real, double rtol, const PilotRun& pilot) {
  constexpr double least_excess = 3;
  return !pilot.reaches.empty() &&
         estimate.steps >
             least_excess * pilot.reaches.size() * steps_per_pilot_step(estimate.method.order, real, rtol);
}

// The shortest series is held the least, and this spares the costing of longer ones.
bool holds_every_series(Type real, double rtol, const PilotRun& pilot) {
  const Method shortest = taylor_method(6);
  const double steps = count_steps(shortest, steps_per_pilot_step(shortest.order, real, rtol), pilot);
  return is_held_by_stability({shortest, steps}, real, rtol, pilot);
}

// Whether the runs are known to go as the pilot run does.
bool is_representative(const Problem& problem) {
  return problem.settable.empty() && !problem.forcing.knot && problem.forcing.dosed.empty() &&
         !problem.regimen.is_used && problem.observations.observing == model::Observing::none &&
         std::ranges::all_of(problem.events,
                             [](const derive::Event& event) { return event.assignments.empty(); });
}

// Where other values may make the runs livelier than the pilot run, the gain must be larger and the explicit
// steps many, since a run that turns out stiff is still caught. That holds all the more if the pilot run
// stayed at rest.
bool favours_implicit(const Method& implicit, const MethodEstimate& explicit_one, const Problem& problem,
                      Type real, double rtol, const PilotRun& pilot) {
  constexpr double small_gain = 1.1, large_gain = 2, many_steps = 500, many_steps_at_rest = 3e4;
  // A pilot run that got less far is extrapolated only from this much.
  constexpr double least_covered = 0.05;
  if (pilot.reaches.empty()) return false;
  const double steps = pilot.reaches.size() * steps_per_pilot_step(implicit.order, real, rtol);
  const double gain =
      explicit_one.steps * explicit_one.operations / (steps * implicit_operations(implicit, problem, pilot));
  if (is_representative(problem) && pilot.covered >= 1) return gain > small_gain;
  return gain > large_gain && explicit_one.steps / std::max(pilot.covered, least_covered) >
                                  (pilot.moved ? many_steps : many_steps_at_rest);
}

kernel::Layout cpu_layout(const Method& method, const Problem& problem) {
  // A short loop over a table waits for its indices and mispredicts its end, so that a reaction network takes
  // up to 2.5 times as long. Compiling this much instead takes up to a second.
  constexpr size_t most_irregular_operations = 16000, most_straight_lu_operations = 12000;
  // In a larger system, so few operations are a long sum or a grid's edges, and gain nothing. Each row of an
  // LU has code of its own too: a chain of a thousand would take 5 s to compile.
  constexpr size_t most_irregular_variables = 2000, most_straight_lu_rows = 256;
  const size_t size = problem.variables.size();
  kernel::Layout layout{.rolls_stages = outgrows_cache(method, problem)};
  if (size <= most_irregular_variables) layout.most_unrolled_irregular_operations = most_irregular_operations;
  if (method.is_implicit() && size <= most_straight_lu_rows)
    layout.most_straight_lu_operations = most_straight_lu_operations;
  // The convolutions of a series make poor loops, which take several times as long. The limit rises no
  // further than the series needs, since it holds for the other formulas too.
  constexpr double most_straight_series_operations = 40000, margin = 2;
  if (method.family == Family::taylor)
    layout.most_straight_operations = static_cast<size_t>(
        std::clamp<double>(margin * series_cost(problem, method.order).operations,
                           layout.most_straight_operations, most_straight_series_operations));
  return layout;
}

}  // namespace

double step_cost(const Method& method, const Problem& problem) {
  const double rates = rate_cost(problem).operations;
  const auto size = static_cast<double>(problem.variables.size());
  if (method.family == Family::taylor)
    return taylor_operations(series_cost(problem, method.order).operations, size, method.order);
  return runge_kutta_operations(method, size, rates) * (method.is_implicit() ? 2 : 1);
}

bool is_latency_bound(const Method& method, const Problem& problem) {
  // The substitutions of a sparse LU are chains even in a longer system.
  const size_t most_variables = method.family == Family::rosenbrock ? 12 : 6;
  // Calls of library functions cannot overlap anyway; a Taylor step has few.
  constexpr double most_rate_operations = 100;
  return problem.variables.size() <= most_variables &&
         (method.family == Family::taylor || rate_cost(problem).operations <= most_rate_operations);
}

// The thresholds are where forecasts for an H100 cross, on Lorenz 96 and on the Pleiades. An implicit
// method's time goes into its factorisation, which one thread would have to do, so it has no teams.
kernel::Layout choose_layout(const Method& method, const Problem& problem, Type real, Processor processor,
                             bool allows_teams) {
  if (processor == Processor::cpu) return cpu_layout(method, problem);
  if (method.is_implicit()) return implicit_gpu_layout(method, problem);

  constexpr size_t warp_size = 32, most_bytes_in_thread = 64;  // of a vector
  kernel::Layout layout;
  const size_t size = problem.variables.size();
  const bool needs_team = layout.is_rolled(size) ||
                          (method.family == Family::explicit_rk && outgrows_thread(method, problem, real));
  if (needs_team && allows_teams) {
    layout.longest_unrolled_vector = std::min(layout.longest_unrolled_vector, size - 1);
    const size_t threads = (size * size_in_bytes(real) - 1) / most_bytes_in_thread + 1;
    layout.team_size = static_cast<int>(std::clamp<size_t>(std::bit_ceil(threads), 2, warp_size));
  } else {
    layout.rolls_stages = outgrows_cache(method, problem);
  }
  return layout;
}

Method cheapest_method(const Problem& problem, Type real, Processor processor, double rtol,
                       const PilotRun& pilot, const Method& implicit) {
  const EvaluationCost rates = rate_cost(problem);
  std::vector<MethodEstimate> candidates;
  for (const std::string_view name : {"tsit5", "vern7"})
    candidates.push_back(runge_kutta(name, problem, rates, real, rtol, pilot));
  // In f32, the rounding in its error estimate makes it take up to three times the steps.
  if (real == Type::f64) candidates.push_back(runge_kutta("dop853", problem, rates, real, rtol, pilot));
  // A series keeps even more values than stages do, and is slow as loops.
  const bool needs_series = real == Type::f64 && rtol < rtol_of_tableaus;
  if (rates.operations <= (needs_series ? most_operations_for_precise_taylor : most_operations_for_taylor) &&
      !choose_layout(candidates[1].method, problem, real, processor, !needs_series)
           .is_rolled(problem.variables.size()) &&
      !holds_every_series(real, rtol, pilot) && is_analytic(problem)) {
    MethodEstimate series =
        best_taylor(problem, real, rtol, pilot,
                    processor == Processor::gpu ? SeriesLimit::gpu_spills : SeriesLimit::cpu_spills);
    if (!is_held_by_stability(series, real, rtol, pilot)) {
      if (needs_series) candidates.clear();
      candidates.push_back(std::move(series));
    }
  }
  const MethodEstimate& best = *std::ranges::min_element(candidates, {}, &MethodEstimate::time);
  if (favours_implicit(implicit, best, problem, real, rtol, pilot)) return implicit;
  if (processor == Processor::cpu && best.method.family == Family::taylor)
    return best_taylor(problem, real, rtol, pilot, SeriesLimit::cpu_decoding).method;
  return best.method;
}

Method cheapest_taylor_method(const Problem& problem, Type real, double rtol) {
  return best_taylor(problem, real, rtol, {}, SeriesLimit::cpu_spills).method;
}

}  // namespace odec::integrate
