#include "compiler/integrate/delays/propagation.h"

#include <cmath>

namespace odec::integrate {
namespace {

// The fields of a discontinuity's note. The last two are for tangents, with a shift for each direction.
constexpr size_t time_field = 0, generation_field = 1, first_record_field = 2, is_jump_field = 3,
                 first_shift_field = 4;

// With n lags, g generations of one discontinuity arrive at up to C(n + g, g) times.
int generations_to_track(const derive::Problem& problem, const Method& method) {
  constexpr double most_arrivals = 128;
  // Through an algebraic variable a generation is no smoother than the last.
  const int wanted = method.is_stochastic() ? 1 : method.order * (problem.has_constraints() ? 2 : 1);
  const auto lags = static_cast<double>(problem.delays.tracked);
  int generations = 1;
  for (double arrivals = lags + 1; generations < wanted; ++generations) {
    arrivals *= (lags + generations + 1) / (generations + 1);
    if (arrivals > most_arrivals) break;
  }
  return generations;
}

}  // namespace

Propagation::Propagation(Run& run, PastReader& past)
    : run_(run),
      past_(past),
      history_(past.history()),
      delays_(run.problem.delays),
      generations_(generations_to_track(run.problem, run.config.method)),
      pieces_(run.builder, Type::i32, delays_.tracked),
      entered_with_(run.builder, run.config.real, history_.variables().size()),
      count_(run.integer(0)),
      generation_(run.integer(0)),
      is_start_(boolean(run.builder, true)),
      next_source_(run.time(0)) {
  std::vector<Expr> slacks(delays_.varying);
  std::ranges::transform(std::span(delays_.lags).first(delays_.varying), slacks.begin(), &derive::Lag::slack);
  if (!slacks.empty())
    slacks_.emplace(
        run.environment, slacks,
        Formula::Signature{.arguments = {run.problem.symbols()}, .calls = 3, .result = Type::f64});
}

// A loop that no team shares, so that it may change any variable.
void Propagation::for_each_lag(const std::function<void(Int)>& visit) const {
  if (delays_.tracked == 1) return visit(run_.integer(0));
  for_(run_.builder, delays_.tracked, visit);
}

void Propagation::start() {
  history_.start();
  for_each_lag([&](Int lag) { pieces_.set(lag, run_.integer(-1)); });
  const LocalArray<Real>& bounds = run_.discrete(Discrete::pieces).elements();
  each(run_.builder, bounds.size(),
       [&](Int i) { bounds.set(i, select((i & 1) == 0, -INFINITY, run_.time(INFINITY))); });
  count_ = 0;
  is_start_ = true;
}

Propagation::LagTimes Propagation::lag_times() const {
  const LagTimes now{past_.tracked_times(), {run_.builder, Type::f64, delays_.tracked}};
  for_each_lag([&](Int lag) { now.slacks.set(lag, 2 * run_.clock.rounding_at(run_.t())); });
  if (slacks_) {
    const Vec slacks = (*slacks_)(run_.t(), run_.y.get());
    each(run_.builder, slacks.size(), [&](Int lag) { now.slacks.set(lag, slacks[lag]); });
  }
  return now;
}

Real Propagation::time_of(Int discontinuity) const {
  return select(discontinuity < 0, -INFINITY,
                select(discontinuity < count_, history_.note(discontinuity, time_field), INFINITY));
}

// The way back takes more than the slack, and less than the twice as much that the lag's switch takes.
Propagation::Passing Propagation::passing(const LagTimes& now, Int lag) const {
  const Int piece = pieces_[lag];
  const Bool goes_on = piece + 1 < count_ && now.times[lag] + now.slacks[lag] >= time_of(piece + 1);
  const Bool goes_back = fma(1.5, now.slacks[lag], now.times[lag]) < time_of(piece);
  return {select(goes_on, 1, -to_int(Type::i32, goes_back)), piece + to_int(Type::i32, goes_on)};
}

void Propagation::enter() {
  generation_ = select(is_start_ || run_.t() + run_.clock.rounding_at(run_.t()) >= next_source_, 0,
                       run_.integer(generations_));
  if (delays_.arrivals.empty()) return;
  entered_with_.set(run_.y.get().only(history_.variables()));
  find_arriving_jumps();
}

void Propagation::find_arriving_jumps() const {
  const LocalArray<Real>& arrivals = run_.discrete(Discrete::arrivals).elements();
  const LagTimes now = lag_times();
  for_each_lag([&](Int lag) {
    const auto [move, number] = passing(now, lag);
    for (size_t row = 0; row * delays_.tracked < arrivals.size(); ++row)
      arrivals.set(lag + row * delays_.tracked,
                   select(move != 0, run_.to_working(history_.note(number, is_jump_field + row)), 0));
  });
}

void Propagation::note_source(Bool condition) { generation_ = select(condition, 0, generation_); }

// Before the start an algebraic variable has its consistent value, unless that depends on what it had.
void Propagation::note_consistent() const {
  if (!delays_.is_neutral) if_(is_start_, [&] { history_.keep_initial_values(); });
}

void Propagation::update_pieces() {
  if (delays_.tracked == 0) return;
  const LagTimes now = lag_times();
  const auto whole = [&](Int number, size_t field) {
    return to_int(Type::i32, select(number >= 0 && number < count_, history_.note(number, field), -1));
  };
  for_each_lag([&](Int lag) {
    const auto is_lost = [&] { return max(pieces_[lag], 0) < count_ - history_.capacity(); };
    while_(
        run_.builder, [&] { return passing(now, lag).move != 0 && !is_lost(); },
        [&] {
          const auto [move, number] = passing(now, lag);
          generation_ = min(generation_, whole(number, generation_field) + (delays_.is_neutral ? 0 : 1));
          pieces_.set(lag, pieces_[lag] + move);
        });
    history_.note_outgrown(is_lost());
    const Int piece = pieces_[lag];
    history_.confine(lag, whole(piece, first_record_field),
                     select(piece + 1 < count_, whole(piece + 1, first_record_field) - 1, INT32_MAX));
  });
  const LocalArray<Real>& bounds = run_.discrete(Discrete::pieces).elements();
  each(run_.builder, bounds.size(), [&](Int i) { bounds.set(i, time_of(pieces_[i >> 1] + (i & 1))); });
}

// Two with no step between them are one.
void Propagation::add_discontinuity() {
  const Real first_record = to_real(Type::f64, history_.count()),
             generation = to_real(Type::f64, generation_);
  const Bool is_known = count_ > 0 && history_.note(count_ - 1, first_record_field) == first_record;
  const Int number = count_ - to_int(Type::i32, is_known);
  const auto known = [&](size_t field, Real otherwise) {
    return select(is_known, history_.note(number, field), otherwise);
  };
  history_.set_note(number, time_field, run_.t());
  history_.set_note(number, generation_field, min(generation, known(generation_field, generation)));
  history_.set_note(number, first_record_field, first_record);
  count_ = number + 1;
  if (delays_.arrivals.empty()) return;

  // Tangents jump wherever the solution has a kink, but no impulse comes of that.
  std::vector<double> is_primal;
  for (const size_t i : history_.variables()) is_primal.push_back(run_.problem.variables[i].declared >= 0);
  const ConstantTable<Int> counts(run_.builder, Type::i32, is_primal);
  const Vec before = entered_with_.get(), after = run_.y.get().only(history_.variables());
  const Bool is_jump = !all_of(after, [&](Int i) { return after[i] == before[i] || counts[i] == 0; }) ||
                       boolean(run_.builder, delays_.is_neutral) ||
                       (boolean(run_.builder, history_.has_inputs()) && generation_ == 0);
  if_(is_jump || !is_known, [&] {
    history_.set_note(number, is_jump_field, to_real(Type::f64, is_jump));
    const Vec shifts = run_.discrete(Discrete::shifts).get();
    for (size_t i = 0; i < shifts.size(); ++i) history_.set_note(number, first_shift_field + i, shifts[i]);
  });
}

Real Propagation::leave(Real next_source) {
  next_source_ = next_source;
  is_start_ = false;
  note_present();
  if (delays_.tracked == 0) return run_.time(INFINITY);
  if_(generation_ < generations_, [&] { add_discontinuity(); });
  update_pieces();
  Var<Real> next(run_.time(INFINITY));
  for_each_lag([&](Int lag) {
    next = min(next, select(lag < delays_.varying, INFINITY,
                            time_of(pieces_[lag] + 1) + history_.constant_length(lag)));
  });
  return next;
}

}  // namespace odec::integrate
