#include "compiler/integrate/events/held_surfaces.h"

#include <algorithm>
#include <cmath>

namespace odec::integrate {
namespace {

using derive::Surface;

// The order of Discrete::surfaces within each surface.
constexpr size_t is_held_field = 0, level_field = 1, offset_field = 2, margin_field = 3, fields = 4;

constexpr Expr Surface::* columns[] = {
    &Surface::argument,     &Surface::side,   &Surface::speed, &Surface::size, &Surface::speed_size,
    &Surface::balance_size, &Surface::leaves, &Surface::pull,  &Surface::jump, &Surface::jump_slope};

// A touch is 0 or 1, or this: the body is still in a wall whose event has fired, or never will.
constexpr double spent = 2;

// In roundings of its terms: a value that is noise, and a distance that is surely on one side.
constexpr double noise_roundings = 64, clear_roundings = 8, least_clearance = 1e-30;
// Of the time. It is a little longer than the flights at which events count as piling up.
constexpr double shortest_flight = 0x1p-28;
// How deep in a wall a run may start and still be on it, as one that continues another does: in tolerances,
// or as a fall for this share of the run.
constexpr double starting_tolerances = 100, starting_fall = 1e-6;

std::vector<Expr> all_columns(const derive::Problem& problem) {
  std::vector<Expr> all;
  for (const auto column : columns)
    for (const Surface& surface : problem.surfaces)
      all.push_back(surface.*column ? surface.*column : problem.graph->constant(0));
  return all;
}

}  // namespace

struct HeldSurfaces::Reading {
  Real argument, side, speed, size, speed_size, balance_size, leaves, pull, jump, jump_slope;
  Bool is_wall, has_levels;
  Real level;     // the nearest
  Real distance;  // from it
};

HeldSurfaces::HeldSurfaces(Run& run)
    : run_(run),
      count_(run.problem.surfaces.size()),
      holding_(run.discrete(Discrete::surfaces).elements().size() / fields),
      // The arguments must round as the switches on them do.
      values_(run.environment, all_columns(run.problem),
              {.arguments = {run.problem.symbols()},
               .calls = 2,
               .is_rare = true,
               .rounding = symbolic::Rounding::as_written}),
      arguments_(run.builder, run.config.real, count_),
      sides_(run.builder, run.config.real, count_),
      touches_(run.builder, run.config.real, count_),
      is_start_(boolean(run.builder, true)),
      has_flowed_(boolean(run.builder, false)) {
  const Surface& first = run.problem.surfaces.front();
  std::vector<derive::Assignment> assignments(first.stopped_symbols.size());
  for (size_t i = 0; i < assignments.size(); ++i)
    assignments[i] = {first.stopped_symbols[i], first.stopped_values[i]};
  if (!assignments.empty()) last_impact_.emplace(run, assignments);
}

// One that is only watched has the state of a surface that was never held.
Real HeldSurfaces::state(size_t field, Int i) const {
  if (holding_ == 0) return run_.number(0);
  return select(i < holding_,
                run_.discrete(Discrete::surfaces).elements()[min(i, holding_ - 1) * fields + field], 0);
}

void HeldSurfaces::set_state(size_t field, Int i, Real value) const {
  if (holding_ > 0)
    if_(i < holding_, [&] { run_.discrete(Discrete::surfaces).elements().set(i * fields + field, value); });
}

void HeldSurfaces::start() {
  run_.discrete(Discrete::surfaces).fill(run_.number(0));
  each(run_.builder, count_, [&](Int i) {
    for (const LocalArray<Real>& array : {arguments_, sides_, touches_}) array.set(i, run_.number(0));
  });
  is_start_ = true;
}

void HeldSurfaces::enter() {
  has_flowed_ = !is_start_;
  if_(has_flowed_, [&] {
    const Vec values = values_(run_.t(), run_.y.get()).slice(0, count_);
    each(run_.builder, count_, [&](Int i) { arguments_.set(i, values[i]); });
  });
}

HeldSurfaces::Reading HeldSurfaces::read(const Vec& values, Int i) const {
  std::vector<int> kinds;
  for (const Surface& surface : run_.problem.surfaces) kinds.push_back(static_cast<int>(surface.kind));
  const auto is = [&](Surface::Kind kind) {
    return ConstantTable<Int>(run_.builder, Type::i32, kinds)[i] == static_cast<int>(kind);
  };
  const auto column = [&](size_t k) { return values[i + k * count_]; };
  const Real level = select(is(Surface::Kind::floor), floor(column(0) + 0.5), 0);
  return {column(0),
          column(1),
          column(2),
          column(3),
          column(4),
          column(5),
          column(6),
          column(7),
          column(8),
          column(9),
          is(Surface::Kind::wall),
          is(Surface::Kind::floor),
          level,
          column(0) - level};
}

// A jump of the argument is no crossing, and ends a touch unless it comes nearer.
void HeldSurfaces::note_touches(const Reading& now, Int i) const {
  const Real noise = noise_roundings * epsilon(run_.config.real) * now.size, before = arguments_[i];
  const Bool is_held = state(is_held_field, i) != 0;
  const Bool has_crossed = has_flowed_ && now.side != sides_[i] && abs(now.argument - before) <= noise;
  const Bool was_touched = is_held || (touches_[i] != 0 && !has_flowed_);
  const Real old_level = select(now.has_levels, floor(before + 0.5), 0);
  const Bool stays = was_touched && abs(now.argument - old_level) <= abs(before - old_level) + noise;

  const Real fall = starting_fall * run_.to_working(run_.clock.end() - run_.clock.start());
  const Real rtol = run_.to_working(run_.arguments[&SolveArguments::rtol]);
  const Bool starts_on_wall =
      is_start_ && now.is_wall && now.distance >= 0 &&
      now.distance <= fma(abs(now.pull), fall * fall, starting_tolerances * rtol * now.size);
  const Bool is_spent = now.is_wall && !is_held && now.distance >= 0 &&
                        (starts_on_wall || (touches_[i] == spent && now.side == sides_[i]) ||
                         ((has_crossed || stays) && now.speed <= 0));
  touches_.set(i, select(is_spent, spent, to_real(run_.config.real, has_crossed || stays)));
  arguments_.set(i, now.argument);
  sides_.set(i, now.side);
}

// Where the rates are continuous, their two formulas differ only because the solution is not quite on the
// switch. If one of them is stiff, that can be by much.
Bool HeldSurfaces::attracts(const Reading& now, Int i, Real margin) const {
  constexpr double safety = 4;  // enough for a fourth root of the argument
  const Real miss = fma(noise_roundings * epsilon(run_.config.real), now.size,
                        safety * abs(now.distance + state(offset_field, i)));
  return -now.jump > fma(miss, now.jump_slope, margin);
}

// The body could not rise out of the wall, or would be back in a moment.
Bool HeldSurfaces::can_rest(const Reading& now) const {
  const double eps = epsilon(run_.config.real);
  const Real depth = fma(clear_roundings * eps, now.size, max(now.distance, 0));
  const Real moment = run_.to_working(shortest_flight * (abs(run_.t()) + abs(run_.clock.start())));
  return now.speed * now.speed <= 8 * abs(now.pull) * depth ||
         abs(now.speed) <= fma(abs(now.pull), moment, noise_roundings * eps * now.speed_size);
}

// The surface moves to just behind the solution.
void HeldSurfaces::let_go(const Reading& now, Int i, Real side) const {
  const Real clearance = fma(clear_roundings * epsilon(run_.config.real),
                             now.size + abs(state(offset_field, i)) + abs(now.level), least_clearance);
  set_state(is_held_field, i, run_.number(0));
  set_state(offset_field, i, state(offset_field, i) + now.distance - side * clearance);
  arguments_.set(i, now.level + side * clearance);
}

HeldSurfaces::Change HeldSurfaces::update() {
  const Vec values(values_(run_.t(), run_.y.get()).in_memory());
  Var<Int> changed(run_.integer(-1));
  const auto visit = [&](Int i) {
    const Reading now = read(values, i);
    note_touches(now, i);
    const Real margin = noise_roundings * epsilon(run_.config.real) * now.balance_size;
    set_state(margin_field, i, margin);
    const Bool is_held = state(is_held_field, i) != 0, is_touched = touches_[i] != 0;
    const Bool is_pushed_back = attracts(now, i, margin) && select(now.distance > 0, now.speed < -margin,
                                                                   now.distance < 0 && now.speed > margin);
    const Bool takes_hold =
        !is_held && is_touched &&
        select(now.is_wall, can_rest(now) && (now.distance >= 0 || now.pull > margin), is_pushed_back);
    const Bool is_knocked_off = now.is_wall && !can_rest(now);
    // Another impact has turned it back before it got out, so the wall's event must be able to fire again.
    const Bool is_turned_back = touches_[i] == spent && now.speed > 0 && !takes_hold;
    if_(changed < 0 &&
            (takes_hold || is_turned_back || (is_held && (!is_touched || is_knocked_off || now.leaves != 0))),
        [&] {
          changed = i;
          set_state(is_held_field, i, to_real(run_.config.real, takes_hold));
          set_state(level_field, i, now.level);
          if_((is_held && is_touched) || is_turned_back,
              [&] { let_go(now, i, select(now.is_wall || now.leaves < 0, -1, run_.number(1))); });
        });
  };
  count_ == 1 ? visit(run_.integer(0)) : for_(run_.builder, count_, visit);
  // Once it is settled which walls hold, nothing moves against them.
  if (last_impact_) if_(changed < 0, [&] { last_impact_->assign(); });
  is_start_ = false;
  has_flowed_ = false;
  return {changed >= 0, changed >= holding_};
}

}  // namespace odec::integrate
