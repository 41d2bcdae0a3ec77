#include "compiler/integrate/reverse/backward_sweep.h"

#include <algorithm>
#include <cmath>

#include "compiler/integrate/steady/handover.h"
#include "compiler/integrate/time_table_view.h"
#include "compiler/symbolic/derivative.h"

namespace odec::integrate {
namespace {

// The costates are stiff if they take so many attempts, plus so many for each step of the solution.
constexpr int mild_attempts = 2000, mild_attempts_per_step = 10;

}  // namespace

BackwardSweep::BackwardSweep(Run& forward, const Tape& tape)
    : forward_(forward),
      tape_(tape),
      degree_(Tape::degree_of(forward.config.method)),
      problem_(backward_problem(forward.problem, degree_)),
      adjoint_(*problem_.adjoint),
      config_(costate_config(forward.config)),
      run_(forward.builder, problem_, config_),
      solver_(run_, forward.problem.symbols()),
      end_(make_jump(adjoint_.end)),
      after_jump_(make_jump(adjoint_.after_jump)),
      before_jump_(make_jump(adjoint_.before_jump)),
      start_(make_jump(adjoint_.start)),
      gradient_(run_.builder, config_.real, problem_.perturbations.size()),
      by_time_(run_.number(0)),
      steps_(run_.integer(0)),
      status_(run_.integer(0)),
      is_active_(boolean(run_.builder, false)) {
  if (config_.leg.until == Leg::Until::rest) rest_.emplace(make_rest());
  for (const derive::AdjointJump& event : adjoint_.events) events_.push_back(make_jump(event));
  const std::vector<std::string> files = forward.problem.data_files();
  for (size_t i = 0; i < adjoint_.operands.size(); ++i) {
    const derive::Adjoint::Operand& operand = adjoint_.operands[i];
    const derive::Summary& summary = forward.problem.summaries[operand.summary];
    if (!summary.term && summary.data_file.empty()) continue;
    const auto file = static_cast<int>(std::ranges::find(files, summary.data_file) - files.begin());
    rows_.push_back({i, summary.term ? abi::observation_table : abi::first_data_table + file,
                     summary.term ? 2U : 1U, make_jump(operand.row, operand.cells), Var(run_.integer(0)),
                     Var(run_.time(0))});
  }
}

BackwardSweep::Rest BackwardSweep::make_rest() {
  const std::vector<Expr> states = forward_.problem.symbols();
  std::vector<Expr> changes;
  ExprMap<Expr> seeds;
  for (const Expr state : states) seeds[state] = changes.emplace_back(problem_.graph->symbol("change"));
  return {RestTest(run_, solver_.rhs()),
          Formula(run_.environment, differentiate(adjoint_.rates, seeds),
                  {.arguments = {states, problem_.symbols(), changes}, .is_rare = true}),
          run_.new_vector()};
}

// It takes a few times the solution's error to be sure of a bound on its effect.
Bool BackwardSweep::are_costates_at_rest(Real now) const {
  constexpr double margin = 16;
  const Vec costates = run_.y.get(), y = solver_.solution_at(now);
  const Vec floors = costates.map(
      [&](Int i) { return select(now > 0, RestTest::floor_for(solver_.tolerance().atol(i)), 0); });
  const Vec errors = RestTest::largest_effect(
      y.map([&](Int i) {
        return margin * fma(2 * epsilon(y.type()), abs(y[i]), rest_->uncertainties.elements()[i]);
      }),
      [&](const Vec& change) { return rest_->change_of_rates(now, {y, costates, change}); });
  return rest_->test.is_at_rest(now, costates, floors, errors);
}

BackwardSweep::Jump BackwardSweep::make_jump(const derive::AdjointJump& places,
                                             const std::vector<Expr>& cells) {
  return {places,
          Formula(run_.environment, places.values,
                  {{forward_.problem.symbols(), problem_.symbols(), {adjoint_.costates.back()}, cells}})};
}

void BackwardSweep::apply(const Jump& jump, Real time, const Vec& y, const Vec& cells) {
  const auto& [costates, names, _] = jump.places;
  if (costates.empty() && names.empty()) return;
  const auto listed = [&](std::vector<Real> elements) {
    return Vec(run_.builder, config_.real, std::move(elements));
  };
  const Vec values =
      jump.values(time, {y, run_.y.get(), listed({by_time_}), cells.size() > 0 ? cells : listed({})});
  const bool sets_time = !costates.empty() && costates.back() == y.size();
  const ConstantTable<Int> costate(run_.builder, Type::i32, costates), name(run_.builder, Type::i32, names);
  each(run_.builder, costates.size() - (sets_time ? 1 : 0),
       [&](Int i) { run_.y.elements().set(costate[i], values[i]); });
  if (sets_time) by_time_ = values[costates.size() - 1];
  each(run_.builder, names.size(), [&](Int j) {
    gradient_.elements().set(name[j], gradient_.elements()[name[j]] + values[j + costates.size()]);
  });
  solver_.restart();
}

// Of the coefficients that follow the dense output's; see derive::backward_problem.
void BackwardSweep::set_other(size_t place, Real value) const {
  run_.discrete(Discrete::forward_coefficients)
      .elements()
      .set((degree_ + 1) * problem_.variables.size() + place, run_.to_working(value));
}

void BackwardSweep::end_if(Bool condition, Status status) {
  status_ = select(condition && is_active_, static_cast<int>(status), status_);
  is_active_ = is_active_ && !condition;
}

void BackwardSweep::move_to(Rows& rows, Int row) const {
  const TimeTableView table(run_, rows.table, rows.first_cell + adjoint_.operands[rows.operand].cells.size());
  const Real first = run_.clock.recording_start();
  rows.row = row;
  rows.time = -INFINITY;
  if_(row >= table.begin, [&] {
    const Real time = table.cell(row, 0);
    rows.time = select(time < first - run_.clock.rounding_at(first), -INFINITY, time);
  });
}

// Goes to the last row that counts, and counts them.
void BackwardSweep::start_rows(Rows& rows) const {
  const TimeTableView table(run_, rows.table, rows.first_cell + adjoint_.operands[rows.operand].cells.size());
  const Real first = forward_.clock.recording_start(),
             last = forward_.t() + (rows.table == abi::observation_table
                                        ? forward_.clock.output_slack()
                                        : forward_.clock.rounding_at(forward_.t()));
  Var<Int> row(table.begin), count(run_.integer(0));
  while_(
      run_.builder, [&] { return table.time(row) <= last; },
      [&] {
        count = count + to_int(Type::i32, table.cell(row, 0) >= first - forward_.clock.rounding_at(first));
        row = row + 1;
      });
  move_to(rows, row - 1);
  set_other(2 + 2 * rows.operand, to_real(Type::f64, count));
}

void BackwardSweep::take_row(Rows& rows, Real now) {
  const size_t count = adjoint_.operands[rows.operand].cells.size();
  const TimeTableView table(run_, rows.table, rows.first_cell + count);
  apply(rows.jump, now, solver_.solution_at(now), generate(run_.builder, config_.real, count, [&](Int i) {
          return run_.to_working(table.cell(rows.row, i + rows.first_cell));
        }));
  move_to(rows, rows.row - 1);
}

void BackwardSweep::start(Int status, const SteadySearch* search) {
  const Leg::Role role = config_.leg.role;
  status_ = status;
  is_active_ = status <= static_cast<int>(Status::stopped);
  run_.y.fill(run_.number(0));
  by_time_ = 0;
  steps_ = 0;
  solver_.start();
  if (rest_) rest_->uncertainties.set(search->uncertainties());
  gradient_.fill(run_.number(0));
  if (role == Leg::Role::warmup_in_reverse) Handover(run_).take(run_.y);
  const Windows windows(forward_);
  for (size_t i = 0; i < adjoint_.operands.size(); ++i) {
    const Real value = windows.read(run_.integer(0), adjoint_.operands[i].summary, 0);
    set_other(1 + 2 * i, value);
    if_(!is_finite(value), [&] { run_.y.fill(run_.number(NAN)); });
  }
  for (Rows& rows : rows_) start_rows(rows);
}

void BackwardSweep::load(Int index) {
  run_.index = index;
  run_.environment.load(run_.read_run_inputs().first, {});
}

void BackwardSweep::load_entry(Int entry, const Tape::Times& times) {
  const Bool is_step = times.length > 0;
  const Real span = times.theta_end * times.length, first = run_.clock.recording_start();
  run_.discrete(Discrete::forward_times)
      .set(Vec(run_.builder, Type::f64,
               {times.start + span, times.theta_end, select(is_step, reciprocal(times.length), 0)}));
  set_other(0, to_real(config_.real, times.start + span >= first - run_.clock.rounding_at(first)));
  const size_t size = problem_.variables.size();
  const LocalArray<Real>& coefficients = run_.discrete(Discrete::forward_coefficients).elements();
  for (size_t k = 0; k <= degree_; ++k) {
    const Vec values = tape_.coefficient(entry, k);
    each(run_.builder, size,
         [&](Int i) { coefficients.set(i + k * size, k == 0 ? values[i] : select(is_step, values[i], 0)); });
  }
  if_(
      is_step, [&] { tape_.restore_discrete(entry, run_, true); },
      [&] { tape_.restore_discrete(entry, run_, false); });
}

// The costates' steps end at each row of data, and where the recording starts. At a rest point they go on
// until they are at rest too, since the solution has been there for ever.
void BackwardSweep::go_back_through(const Tape::Times& times, Bool is_end) {
  constexpr double longest_rest = 1e30;
  // In first lengths. Over more, the rounding of a fast reversible reaction can add up in the costates.
  constexpr double longest_precise_rest = 1e11;
  Var<Real> span(times.theta_end * times.length), now(run_.time(0));
  const auto place_of = [&](Real time) { return min(max(span - (time - times.start), 0), span); };
  const auto is_within = [&](const Rows& rows) {
    return rows.time >= times.samples_from && rows.time > -INFINITY;
  };
  const Real first = run_.clock.recording_start();
  Var<Bool> meets_warmup(boolean(run_.builder, adjoint_.has_integrand) && !is_end &&
                         times.start < first - run_.clock.rounding_at(first));
  Var<Bool> goes_on(is_active_.get()), looked_at_rest(boolean(run_.builder, false));
  while_(
      run_.builder, [&] { return goes_on && is_active_; },
      [&] {
        Real limit = select(meets_warmup, place_of(first), span);
        for (const Rows& rows : rows_)
          limit = select(is_within(rows), min(limit, place_of(rows.time)), limit);
        if_(now < limit, [&] { now = solver_.attempt(now, limit, gradient_); });
        for (Rows& rows : rows_)
          if_(is_within(rows) && now >= place_of(rows.time), [&] { take_row(rows, now); });
        if_(meets_warmup && now >= place_of(first), [&] {
          set_other(0, run_.number(0));
          meets_warmup = false;
          solver_.restart();
        });
        if (rest_) {
          if_(is_end && now >= span, [&] {
            // Rounding in a fast flux can hide what a slow one has still to do, so the test must pass twice.
            const Bool looks_at_rest = are_costates_at_rest(now),
                       is_at_rest = looks_at_rest && looked_at_rest;
            looked_at_rest = looks_at_rest;
            if_(!is_at_rest, [&] {
              span =
                  select(now > 0, RestTest::lengthening * span, rest_->test.first_length(now, run_.y.get()));
            });
          });
          if (config_.marks.contains(left_to_forward_mode))
            if_(is_end && now >= span, [&] {
              end_if(span > longest_precise_rest * rest_->test.first_length(now, run_.y.get()),
                     left_to_forward_mode);
            });
          end_if(span > longest_rest, unless_forward_mode_can(config_, Status::not_steady));
        }
        goes_on = now < span;
        for (const Rows& rows : rows_) goes_on = goes_on || is_within(rows);

        if (config_.marks.contains(Status::stiff))
          end_if((solver_.attempts() - mild_attempts) / mild_attempts_per_step > steps_, Status::stiff);
        end_if(solver_.attempts() >= run_.count(&SolveArguments::max_steps), Status::max_steps);
        end_if(!is_finite(run_.y.get()), Status::not_finite);
      });
}

void BackwardSweep::read(Int entry) {
  const Int kind = tape_.kind(entry);
  const auto is = [&](int wanted) { return kind == wanted; };
  if_(is_active_ && !is(Tape::empty), [&] {
    const Tape::Times times = tape_.times(entry);
    load_entry(entry, times);
    const Bool is_step = is(Tape::step) || is(Tape::step_after_restart);
    if_(!is_step, [&] {
      const Vec y = tape_.coefficient(entry, 0);
      const auto apply_if = [&](int wanted, const Jump& jump) {
        if_(is(wanted), [&] { apply(jump, run_.time(0), y); });
      };
      apply_if(Tape::at_end, end_);
      // An objective without a value has no derivatives either, and that is no failure of the run.
      if_(is(Tape::at_end) && !is_finite(run_.y.get()), [&] {
        gradient_.fill(run_.number(NAN));
        is_active_ = false;
      });
      apply_if(Tape::after_jump, after_jump_);
      for (size_t i = 0; i < events_.size(); ++i)
        apply_if(Tape::first_event + static_cast<int>(i), events_[i]);
      apply_if(Tape::before_jump, before_jump_);
      if (config_.leg.role != Leg::Role::after_warmup) apply_if(Tape::at_start, start_);
      if (!problem_.saltation.shifts.empty())
        end_if(is(Tape::before_jump) && !is_finite(run_.discrete(Discrete::shifts).elements()[0]),
               unless_forward_mode_can(config_, Status::not_finite));
      is_active_ = is_active_ && !is(Tape::at_start);
    });
    if_(is_step || is(Tape::at_end), [&] { go_back_through(times, is(Tape::at_end)); });
    steps_ = steps_ + 1;
    if_(!is(Tape::step), [&] { solver_.restart(); });
  });
}

Int BackwardSweep::finish() {
  const Leg& leg = config_.leg;
  const Pointer<Real> output =
      run_.output(leg.gradient_is_of_summary ? &SolveArguments::summaries : &SolveArguments::final);
  const Int stride = run_.arguments[&SolveArguments::stride];
  const Bool has_succeeded = status_ <= static_cast<int>(Status::stopped);
  const Vec gradient = gradient_.get();
  run_.store(output, run_.integer(0), 0, leg.gradient_column, gradient.map([&](Int j) {
    const Real earlier = leg.role == Leg::Role::warmup_in_reverse
                             ? (output + to_i64(j + leg.gradient_column) * stride)[run_.index.get()]
                             : run_.number(0);
    return select(has_succeeded, earlier + gradient[j], NAN);
  }));
  // A run that is left to a later pass still needs its state there.
  if (leg.role == Leg::Role::after_warmup) if_(has_succeeded, [&] { Handover(run_).leave(run_.y.get()); });
  return status_;
}

}  // namespace odec::integrate
