// The steps are those of ROS2 (Verwer, Spee, Blom and Hundsdorfer, 1999), with γ = 1 − 1/√2:
//   (1 − γhJ)·k₁ = f(t, y),   (1 − γhJ)·k₂ = f(t + h, y + h·k₁) − 2·k₁,   y₁ = y + h·(3·k₁ + k₂)/2.
// It has order 2 with any matrix J, so a large model uses the diagonal alone. Steps end on time switches;
// other switches lag by a step, and events are left out.
#include "compiler/integrate/pilot_run.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "compiler/derive/time_switches.h"
#include "compiler/numerics/linear/lu_plan.h"
#include "compiler/symbolic/border.h"
#include "compiler/symbolic/matrix.h"
#include "compiler/symbolic/tape.h"
#include "compiler/symbolic/traverse.h"

namespace odec::integrate {
namespace {

using numerics::LuPlan;
using symbolic::Expr;
using symbolic::MatrixEntry;
using Numbers = std::vector<double>;

// A step is then about a third of the solution's time scale.
constexpr double tolerance = 0.02;
// A variable counts down to these shares of its own largest size, and of the largest of all.
constexpr double own_floor = 1e-2, shared_floor = 1e-8;
// In a large network, many variables leave 0 one after another, and would take all the steps.
constexpr double large_shared_floor = 1e-3;
constexpr size_t most_small_variables = 64;
constexpr double first_step = 1e-6;  // of the duration
// About 5 ms of evaluating, within bounds on the number of attempts.
constexpr double operations_budget = 1e6, least_attempts = 100, most_attempts = 500;
// A large model gets fewer, in ten times as long, and none if that is less than a few.
constexpr double largest_budget = 1e7, fewest_useful_attempts = 10;
// Beyond this, planning the factors would take longer than a wrong guess costs.
constexpr size_t most_entries = 3000;

double norm(const Numbers& v) { return std::sqrt(std::inner_product(v.begin(), v.end(), v.begin(), 0.0)); }

// What SparseLu records, on numbers and without a check of the pivots.
class HostLu {
 public:
  HostLu(const LuPlan& plan, const Numbers& entries, double shift) : plan_(plan) {
    for (const int entry : plan.slot_entry) slots_.push_back(entry < 0 ? 0 : -entries[entry]);
    slots_.push_back(1);
    Numbers row(plan.row_pivot.size());
    for (size_t i = 0; i < row.size(); ++i) {
      const int begin = plan.row_begin[i], pivot = plan.row_pivot[i], end = plan.row_begin[i + 1];
      for (int slot = begin; slot < end; ++slot) row[plan.slot_column[slot]] = slots_[slot];
      row[i] += shift;
      for (int slot = begin; slot < pivot; ++slot) {
        const int above = plan.slot_column[slot];
        for (int upper = plan.row_pivot[above] + 1; upper < plan.row_begin[above + 1]; ++upper)
          row[plan.slot_column[upper]] -= row[above] * slots_[upper];
      }
      row[i] = 1 / row[i];
      for (int slot = begin; slot < end; ++slot)
        slots_[slot] = row[plan.slot_column[slot]] * (slot > pivot ? row[i] : 1);
    }
  }

  Numbers solve(Numbers x) const {
    for (size_t step = 0; step < plan_.step_target.size(); ++step) {
      double& target = x[plan_.step_target[step]];
      for (int term = plan_.step_begin[step]; term < plan_.step_begin[step + 1]; ++term)
        target -= slots_[plan_.term_slot[term]] * x[plan_.term_source[term]];
      target *= slots_[plan_.step_scale[step]];
    }
    return x;
  }

 private:
  const LuPlan& plan_;
  Numbers slots_;
};

std::vector<Expr> time_modes_and_next_change(const derive::Problem& problem) {
  auto [outputs, next_change] = derive::solve_time_switches(problem);
  outputs.push_back(next_change);
  return outputs;
}

template <class Row>
std::vector<Expr> column(const std::vector<Row>& rows, Expr Row::* member) {
  std::vector<Expr> values(rows.size());
  std::ranges::transform(rows, values.begin(), member);
  return values;
}

class Pilot {
 public:
  Pilot(const derive::Problem& problem, std::vector<MatrixEntry> entries)
      : problem_(problem),
        entries_(std::move(entries)),
        plan_(problem.variables.size(), problem.variables.size(), entries_),
        f_(problem.equations()),
        jacobian_(derive::values_of(entries_)),
        time_switches_(time_modes_and_next_change(problem)),
        state_switches_(column(problem.state_switches, &derive::Switch::argument)) {
    symbolic::Tape start(column(problem.variables, &derive::Variable::initial));
    for (const Expr input : std::span(problem.run_inputs).first(problem.settable.size())) {
      start.set(input, NAN);
      set(input, NAN);
    }
    y_ = start.run();
    largest_.assign(y_.size(), 0);
  }

  const LuPlan& plan() const { return plan_; }

  PilotRun run(double duration) {
    const double cost = 2.0 * written_size(problem_.equations()) + written_size(derive::values_of(entries_)) +
                        plan_.operations();
    const int attempts = static_cast<int>(
        std::min(std::clamp(operations_budget / cost, least_attempts, most_attempts), largest_budget / cost));
    const Numbers initial = y_;
    PilotRun result;
    double h = first_step * duration;
    for (int attempt = 0; attempt < attempts && t_ < duration; ++attempt) {
      const double length = std::min(h, std::min(update_modes(), duration) - t_);
      const Numbers slopes = jacobian_.run();
      const auto [next, error] = step(slopes, length);
      if (error <= 1) {
        result.reaches.push_back(length * fastest_decay(slopes));
        t_ += length;
        y_ = next;
        for (size_t i = 0; i < y_.size(); ++i) {
          largest_[i] = std::max(largest_[i], std::abs(y_[i]));
          result.moved = result.moved || std::abs(y_[i] - initial[i]) > 0.5 * largest_[i];
        }
      }
      if (length == h || !(error <= 1)) h = length * std::fmin(std::fmax(0.8 / std::sqrt(error), 0.1), 5);
    }
    result.covered = t_ / duration;
    return result;
  }

  // The fastest rate of decay now, and the solution's own rate of change.
  std::pair<double, double> rates() {
    update_modes();
    return {fastest_decay(jacobian_.run()), norm(f_.run()) / norm(y_)};
  }

 private:
  void set(Expr symbol, double value) {
    for (symbolic::Tape* tape : {&f_, &jacobian_, &time_switches_, &state_switches_})
      tape->set(symbol, value);
  }

  // Also gives the tapes the present time and variables. Returns when the next time switch changes.
  double update_modes() {
    set(problem_.time, t_);
    for (size_t i = 0; i < y_.size(); ++i) set(problem_.variables[i].symbol, y_[i]);
    const Numbers in_time = time_switches_.run();
    for (size_t i = 0; i < problem_.time_switches.size(); ++i)
      set(problem_.time_switches[i].mode, in_time[i]);
    const Numbers arguments = state_switches_.run();
    for (size_t i = 0; i < arguments.size(); ++i) {
      const derive::Switch& each = problem_.state_switches[i];
      set(each.mode, each.is_floor ? std::floor(arguments[i]) : static_cast<double>(arguments[i] > 0));
    }
    return in_time.back();
  }

  // The variables after it, and its error as a share of what is allowed.
  std::pair<Numbers, double> step(const Numbers& slopes, double h) {
    const double shift = 1 / ((1 - 1 / std::numbers::sqrt2) * h);
    const HostLu lu(plan_, slopes, shift);
    const auto solve = [&](const auto& right_side) {
      Numbers side(y_.size());
      for (size_t i = 0; i < side.size(); ++i) side[i] = shift * right_side(i);
      return lu.solve(std::move(side));
    };
    const Numbers at_start = f_.run(), k1 = solve([&](size_t i) { return at_start[i]; });
    f_.set(problem_.time, t_ + h);
    for (size_t i = 0; i < y_.size(); ++i) f_.set(problem_.variables[i].symbol, y_[i] + h * k1[i]);
    const Numbers at_end = f_.run(), k2 = solve([&](size_t i) { return at_end[i] - 2 * k1[i]; });
    // The matrix damps the estimate's stiff part.
    const Numbers error = solve([&](size_t i) { return 0.5 * h * (k1[i] + k2[i]); });

    Numbers next = y_;
    const double floor = y_.size() > most_small_variables ? large_shared_floor : shared_floor;
    double overall = 0, squares = 0;
    for (size_t i = 0; i < next.size(); ++i) {
      next[i] += 0.5 * h * (3 * k1[i] + k2[i]);
      overall = std::max(overall, std::abs(next[i]));
    }
    for (size_t i = 0; i < next.size(); ++i) {
      const double size =
          std::max({std::abs(y_[i]), std::abs(next[i]), own_floor * largest_[i], floor * overall});
      if (error[i] != 0) squares += std::pow(error[i] / (tolerance * size), 2);
    }
    return {next, std::sqrt(squares / static_cast<double>(next.size()))};
  }

  // From the diagonal, so that a fast oscillation, which these steps damp and accurate ones follow, does not
  // count. The eigenvalue is up to twice as large, as for an exchange between two variables.
  double fastest_decay(const Numbers& slopes) const {
    constexpr double typical_excess = 1.3;
    double fastest = 0;
    for (size_t i = 0; i < entries_.size(); ++i)
      if (entries_[i].row == entries_[i].column) fastest = std::max(fastest, -slopes[i]);
    return typical_excess * fastest;
  }

  const derive::Problem& problem_;
  std::vector<MatrixEntry> entries_;
  LuPlan plan_;
  symbolic::Tape f_;
  symbolic::Tape jacobian_;
  symbolic::Tape time_switches_;
  symbolic::Tape state_switches_;
  double t_ = 0;
  Numbers y_;
  Numbers largest_;
};

// Without a step or a Jacobian. For random signs s, the mean of sᵢ·(J·s)ᵢ estimates that of J's diagonal
// (Hutchinson, 1989); only what exceeds its scatter counts.
PilotRun look_at_start(const derive::Problem& problem, double duration) {
  constexpr double relative_move = 1e-6, standard_errors = 5;
  const Numbers y = values_by_default(problem, column(problem.variables, &derive::Variable::initial));
  const double root_of_size = std::sqrt(static_cast<double>(y.size())),
               move = relative_move * (norm(y) > 0 ? norm(y) / root_of_size : 1);
  const auto sign = [&](size_t i) { return problem.variables[i].symbol.hash() % 2 == 0 ? 1.0 : -1.0; };
  symbolic::ExprMap<Expr> moved;
  for (size_t i = 0; i < y.size(); ++i)
    moved[problem.variables[i].symbol] = problem.graph->constant(y[i] + sign(i) * move);
  const Numbers rates = values_by_default(problem, problem.equations());
  Numbers decays = values_by_default(problem, substitute(problem.equations(), moved));
  for (size_t i = 0; i < y.size(); ++i) decays[i] = sign(i) * (rates[i] - decays[i]) / move;
  const double decay = (std::reduce(decays.begin(), decays.end()) - standard_errors * norm(decays)) /
                       static_cast<double>(y.size());
  return {.decays_in_duration = decay * duration, .decays_in_time_scale = decay * norm(y) / norm(rates)};
}

}  // namespace

PilotRun make_pilot_run(const derive::Problem& problem, double duration) {
  const std::vector<Expr> equations = problem.equations();
  if (symbolic::has_products(equations)) return {};
  // An attempt evaluates the equations twice, and their Jacobian once.
  if (3 * fewest_useful_attempts * written_size(equations) > largest_budget)
    return look_at_start(problem, duration);
  auto [size, entries] = symbolic::bordered_jacobian(equations, problem.symbols());
  const bool is_large = entries.size() > most_entries || size > equations.size();
  if (is_large)
    std::erase_if(entries, [&](const MatrixEntry& entry) {
      return entry.row != entry.column || entry.row >= equations.size();
    });
  Pilot pilot(problem, std::move(entries));
  PilotRun result = pilot.run(duration);
  const auto [decay, change] = pilot.rates();
  result.decays_in_duration = decay * duration;
  result.decays_in_time_scale = decay / change;
  if (!is_large) result.lu_operations = pilot.plan().operations();
  result.solve_operations = static_cast<double>(pilot.plan().term_slot.size() + pilot.plan().size);
  return result;
}

}  // namespace odec::integrate
