#include "compiler/integrate/events/regimen_table.h"

#include <cfloat>
#include <cmath>

#include "compiler/symbolic/arrays.h"
#include "compiler/symbolic/traverse.h"

namespace odec::integrate {
namespace {

namespace column = abi::regimen;
using abi::regimen::Kind;
using derive::Records;

// Enough for a half-life of some thousand intervals.
constexpr int most_cycles = 100'000;

// The parts of the formula's results: all boluses, all rates, and then each effect's lag and length.
std::vector<Expr> formulas_of(const derive::Regimen& regimen) {
  std::vector<Expr> formulas;
  for (const auto list : {&derive::Regimen::Effect::boluses, &derive::Regimen::Effect::rates})
    for (const derive::Regimen::Effect& effect : regimen.effects) formulas.append_range(effect.*list);
  for (const derive::Regimen::Effect& effect : regimen.effects)
    formulas.insert(formulas.end(), {effect.lag, effect.length});
  return formulas;
}

std::vector<size_t> targets_of(const derive::Problem& problem) {
  std::vector<size_t> targets;
  for (const derive::Regimen::Effect& effect : problem.regimen.effects)
    for (const Expr symbol : effect.targets) targets.push_back(problem.index_of(symbol));
  return targets;
}

// 1 for each variable that has a steady state. The others never change, or only add up what they read, as an
// area under the curve does. They keep their values.
std::vector<double> settling_variables(const derive::Problem& problem) {
  std::vector<Expr> roots = problem.equations();
  for (const derive::Switch& each : problem.state_switches) roots.push_back(each.argument);
  const std::vector<Expr> nodes = post_order(write_out_arrays(roots));
  const ExprSet read(nodes.begin(), nodes.end());
  std::vector<double> settles;
  settles.reserve(problem.variables.size());
  for (const derive::Variable& variable : problem.variables)
    settles.push_back(read.contains(variable.symbol) && !variable.equation.is(0) ? 1 : 0);
  for (const size_t target : targets_of(problem)) settles[target] = 1;
  return settles;
}

Bool is_kind(const TimeTableView& rows, Int row, Kind kind) {
  return rows.cell(row, column::kind) == static_cast<int>(kind);
}

}  // namespace

RegimenTable::RegimenTable(Run& run)
    : run_(run),
      regimen_(run.problem.regimen),
      amounts_(run.problem.forcing.infusions.size()),
      effects_(run.environment, formulas_of(regimen_), {.arguments = {regimen_.cells}, .result = Type::f64}),
      boluses_(run.builder, run.config.real, amounts_),
      rates_(run.builder, run.config.real, amounts_),
      row_(run.integer(0)),
      open_(run.integer(0)),
      fresh_(run.integer(0)),
      given_until_(run.time(0)),
      next_time_(run.time(0)),
      is_due_(boolean(run.builder, false)),
      has_jumped_(boolean(run.builder, false)),
      ending_(run.integer(-1)) {
  if (regimen_.records != Records::none) {
    std::vector<Expr> initial(run.problem.variables.size());
    std::ranges::transform(run.problem.variables, initial.begin(), &derive::Variable::initial);
    initial_values_.emplace(run.environment, initial, Formula::Signature{});
  }
  if (regimen_.records == Records::with_steady_states)
    steady_.emplace(run.new_vector(), run.new_vector(), Var(run.integer(-1)), Var(run.integer(0)),
                    Var(run.time(0)));
}

TimeTableView RegimenTable::table() const {
  return {run_, abi::dose_table, column::first_covariate + regimen_.covariates.size()};
}

void RegimenTable::start() {
  row_ = table().begin;
  open_ = row_;
  fresh_ = row_;
  given_until_ = run_.t();
  ending_ = -1;
  if (steady_) steady_->cycles = -1;
  for (size_t i = 0; i < regimen_.covariates.size(); ++i)
    run_.discrete(Discrete::covariates)
        .elements()
        .set(i, run_.environment.constant(regimen_.first_values[i], run_.config.real));
  run_.discrete(Discrete::infusions).fill(run_.number(0));
}

void RegimenTable::arrive(const Tolerance& tolerance) {
  const TimeTableView rows = table();
  has_jumped_ = false;
  if (steady_) if_(is_cycling() && is_due(rows.time(row_)), [&] { end_cycle(rows, tolerance); });
  while_(run_.builder, [&] { return !is_cycling() && is_due(rows.time(row_)); }, [&] { take_row(rows); });
  find_doses(rows);
}

void RegimenTable::take_row(const TimeTableView& rows) {
  const VecVar& covariates = run_.discrete(Discrete::covariates);
  covariates.set(covariates.get().map(
      [&](Int i) { return run_.to_working(rows.cell(row_, i + column::first_covariate)); }));
  const Real start = run_.clock.start();
  const Bool is_past = rows.cell(row_, 0) < start - run_.clock.rounding_at(start);
  if (initial_values_) {
    open_ = select(is_kind(rows, row_, Kind::reset) || is_kind(rows, row_, Kind::steady_state), row_, open_);
    if_(is_kind(rows, row_, Kind::reset) && !is_past, [&] {
      run_.y.set((*initial_values_)(run_.t(), std::vector<Vec>{}));
      has_jumped_ = true;
    });
  }
  if (steady_) {
    if_(rows.cell(row_, column::interval) > 0 && !is_past, [&] {
      steady_->before.set(run_.y.get());
      steady_->checked.set(run_.y.get());
      steady_->given_until = given_until_;
      steady_->cycles = 0;
      steady_->next_check = 1;
      jump_to(rows, is_cycling());
    });
  }
  row_ = select(is_cycling(), row_, row_ + 1);
}

// To the time of the present row, or to an interval before it.
void RegimenTable::jump_to(const TimeTableView& rows, Bool is_cycle_start) {
  const Real time = rows.cell(row_, 0), interval = rows.cell(row_, column::interval);
  run_.clock.reset(select(is_cycle_start, time - interval, time));
  given_until_ = steady_->given_until;
  has_jumped_ = true;
}

// The variables are compared over the last fifth of the cycles, so that a slow approach does not pass for
// rest. That is an odd number, so that neither does a period of two.
void RegimenTable::end_cycle(const TimeTableView& rows, const Tolerance& tolerance) {
  const ConstantTable<Real> settles(run_.builder, run_.config.real, settling_variables(run_.problem));
  SteadyState& steady = *steady_;
  steady.cycles = steady.cycles + 1;
  if_(steady.cycles == steady.next_check, [&] {
    const Vec y = run_.y.get(), earlier = steady.checked.get(), weights = tolerance.weights(earlier, y);
    // The solver's errors differ from cycle to cycle, by some roundings at least, and need not be within the
    // tolerance of a variable that is small just then. What they hide counts for less, the more cycles it
    // took.
    constexpr double roundings = 32, cycles_per_tolerance = 32;
    const Real allowed = max(roundings * epsilon(y.type()) * estimate_reciprocal(tolerance.rtol()), 1) *
                         max(to_real(y.type(), steady.cycles) * (1 / cycles_per_tolerance), 1);
    const Bool repeats = all_of(y, [&](Int i) {
      return settles[i] == 0 || y[i] == earlier[i] || abs(y[i] - earlier[i]) * weights[i] <= allowed;
    });
    steady.checked.set(y);
    steady.next_check = steady.cycles + ((steady.cycles >> 2) | 1);
    ending_ = select(!repeats && steady.cycles > most_cycles, static_cast<int>(Status::not_steady), ending_);
    if_(repeats, [&] {
      const Vec before = steady.before.get();
      const Bool adds = is_kind(rows, row_, Kind::superposed);
      run_.y.set(y.map(
          [&](Int i) { return select(settles[i] == 0, before[i], y[i] + select(adds, before[i], 0)); }));
      steady.cycles = -1;
    });
  });
  jump_to(rows, is_cycling());
  row_ = select(is_cycling(), row_, row_ + 1);
}

void RegimenTable::find_doses(const TimeTableView& rows) {
  boluses_.fill(run_.number(0));
  rates_.fill(run_.number(0));
  const VecVar& shifts = run_.discrete(Discrete::dose_shifts);
  shifts.fill(run_.number(NAN));
  is_due_ = has_jumped_;
  next_time_ = rows.time(row_);
  Var<Int> row(select(is_cycling(), row_, open_));
  while_(
      run_.builder, [&] { return row < select(is_cycling(), row_ + 1, row_); },
      [&] {
        const Bool is_over = add_doses_of(rows, row);
        open_ = select(is_over && row == open_ && !is_cycling(), row + 1, open_);
        row = row + 1;
      });
  shifts.set(shifts.get().map([&](Int i) {
    const Real shift = shifts.elements()[i];
    return select(is_finite(shift), shift, 0);
  }));
  given_until_ = run_.t();
  fresh_ = select(is_cycling(), fresh_, row_);
}

Bool RegimenTable::add_doses_of(const TimeTableView& rows, Int row) {
  const Vec effects =
      effects_(run_.t(), generate(run_.builder, run_.config.real, regimen_.cells.size(),
                                  [&](Int i) { return run_.to_working(rows.cell(row, i + column::state)); }));
  const Real lag = effects[2 * amounts_], length = effects[2 * amounts_ + 1];
  const Bool is_valid = lag >= 0 && length >= 0 && is_finite(lag + length);
  ending_ = select(is_valid, ending_, static_cast<int>(Status::bad_input));

  // Dose k begins at `begin` + k*interval. A single dose is the only one of its row that is not long over.
  const Real time = rows.cell(row, 0), begin = time + lag;
  if (run_.config.leg.until == Leg::Until::periodic) {
    // Each period begins without the doses of the one before, so a lag must not carry one over.
    const Real end = run_.clock.end(), rounding = run_.clock.rounding_at(end);
    const Bool is_carried_over =
        lag > 0 && time < end - rounding && (begin >= end - rounding || begin + length > end + rounding);
    ending_ = select(is_carried_over, static_cast<int>(Status::bad_input), ending_);
  }
  const Real interval = steady_ ? rows.cell(row, column::interval) : run_.time(0);
  const Real last = select(is_cycling(), run_.time(-1), 0);
  const Real reach = abs(time) + select(interval > 0, interval + lag + length, 0);
  const auto slack = [&](Real now) { return run_.clock.rounding_at(abs(now) + reach); };
  const auto latest = [&](Real instant, Real now) {
    const Real since = now + slack(now) - instant;
    return min(select(interval > 0, floor(since / interval), select(since >= 0, run_.time(0), -1)), last);
  };
  // Of a row that is new, or whose cycle begins again, the doses at the present time are still to come.
  const Bool is_fresh = (is_cycling() && has_jumped_) || (!is_cycling() && row >= fresh_);
  const Real given_until = select(is_fresh, run_.t() - fma(3, slack(run_.t()), DBL_MIN), given_until_);
  const Real started = latest(begin, run_.t()), ended = latest(begin + length, run_.t());
  const Real starts = started - latest(begin, given_until),
             ends = ended - latest(begin + length, given_until);
  for (const auto& [instant, done] : {std::pair(begin, started), {begin + length, ended}})
    next_time_ = min(next_time_, select(done < last, fma(done + 1, interval, instant), INFINITY));

  const Bool is_constant = interval > 0 && rows.cell(row, column::amount) == 0;
  const Real running = select(is_constant, -last, started - ended);
  const auto add = [&](const VecVar& sums, Real count, size_t first) {
    sums.set(sums.get().map([&](Int i) {
      return sums.elements()[i] + run_.to_working(select(count > 0, count * effects[i + first], 0));
    }));
  };
  add(boluses_, starts, 0);
  add(rates_, running, amounts_);
  // An infusion may have begun before the run's start.
  const Bool has_changed = starts > 0 || ends > 0 || (is_fresh && running > 0);
  is_due_ = is_due_ || (rows.cell(row, column::state) >= 0 && has_changed);
  note_shifts(effects, rows.cell(row, column::state) >= 0 && starts > 0, length > 0 && ends > 0);
  return ended == last;
}

void RegimenTable::note_shifts(const Vec& effects, Bool has_started, Bool has_ended) {
  const LocalArray<Real>& shifts = run_.discrete(Discrete::dose_shifts).elements();
  each(run_.builder, regimen_.shifts.size() / 2, [&](Int direction) {
    const Int place = 2 * direction + (2 * amounts_ + 2);
    const Real lag = run_.to_working(effects[place]), length = run_.to_working(effects[place + 1]);
    const Real of_start = select(has_started, lag, NAN), of_end = select(has_ended, lag + length, NAN);
    shifts.set(2 * direction, min(shifts[2 * direction], min(of_start, of_end)));
    shifts.set(2 * direction + 1, max(shifts[2 * direction + 1], max(of_start, of_end)));
  });
}

void RegimenTable::give_doses() {
  const ConstantTable<Int> targets(run_.builder, Type::i32, targets_of(run_.problem));
  const LocalArray<Real>& y = run_.y.elements();
  each(run_.builder, amounts_, [&](Int i) { y.set(targets[i], y[targets[i]] + boluses_.elements()[i]); });
  run_.discrete(Discrete::infusions).set(rates_.get());
  is_due_ = false;
}

}  // namespace odec::integrate
