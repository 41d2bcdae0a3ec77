#include "compiler/integrate/events/discontinuities.h"

namespace odec::integrate {

Discontinuities::Discontinuities(Run& run, PastReader* past)
    : run_(run),
      forcing_(run),
      switches_(run),
      renormaliser_(run.problem.lyapunov.decay ? std::make_optional<LyapunovRenormaliser>(run)
                                               : std::nullopt),
      saltation_(run.problem.saltation.shifts.empty() ? std::nullopt
                                                      : std::make_optional<SaltationUpdate>(run)),
      propagation_(past ? std::make_optional<Propagation>(run, *past) : std::nullopt),
      surfaces_(run.problem.surfaces.empty() ? std::nullopt : std::make_optional<HeldSurfaces>(run)),
      events_(run),
      limit_(run.time(0)),
      reinitialisations_(run.integer(0)),
      counted_since_(run.time(0)) {}

Bool Discontinuities::is_due() const {
  const Bool is_at_limit = run_.t() >= limit();
  return renormaliser_ ? is_at_limit || renormaliser_->is_out_of_range() : is_at_limit;
}

void Discontinuities::start() {
  forcing_.start();
  if (saltation_) saltation_->start();
  if (saltation_ || propagation_) forcing_.update_inputs();
  if (propagation_) propagation_->start();
  if (surfaces_) surfaces_->start();
  if (renormaliser_) renormaliser_->start();
  switches_.start();
  events_.start();
  reinitialisations_ = 0;
  counted_since_ = run_.t();
}

// A solution that slides along a switch which cannot hold it crosses it with every step, and gets nowhere.
// That shows as a pace at which the run would never end within its budget. A short burst of events can have
// such a pace too, so the fewer there have been, the worse it must be.
Bool Discontinuities::is_chattering() {
  constexpr int sample = 1024;  // restarts over which the pace is measured; a power of 2
  // After n restarts, a run ends if more than this over n lie ahead, and more than its budget of steps.
  constexpr double early_bar = 1e12;
  if (!switches_.watches_state()) return boolean(run_.builder, false);
  reinitialisations_ = reinitialisations_ + 1;
  const Bool is_due = (reinitialisations_ & (sample - 1)) == 0;
  const Real budget = to_real(Type::f64, run_.arguments[&SolveArguments::max_steps]);
  const Real bar = max(budget, early_bar * estimate_reciprocal(to_real(Type::f64, reinitialisations_)));
  const Bool is_hopeless =
      is_due && (run_.t() - counted_since_) * bar < sample * (run_.clock.end() - run_.t());
  counted_since_ = select(is_due, run_.t(), counted_since_);
  return is_hopeless;
}

Bool Discontinuities::update_modes() {
  if (propagation_) propagation_->update_pieces();
  return switches_.update_in_state();
}

Int Discontinuities::iterate_events(const Hooks& hooks, Int going_on) {
  // A cascade may fire each event a few times, and one event often. Beyond that it is taken for a loop.
  const size_t most_iterations = 1000 + 4 * run_.problem.events.size() + 8 * run_.problem.surfaces.size();
  Var<Int> status(going_on);
  Var<Bool> has_flowed(boolean(run_.builder, true));
  const auto end_if = [&](Bool condition, Status ending) {
    status = select(condition, static_cast<int>(ending), status);
  };

  // One thing happens in an iteration, and everything is looked at again after it.
  const auto iterate = [&] {
    Var<Bool> has_changed(update_modes());
    if (run_.problem.has_constraints()) {
      if_(!has_changed, [&] {
        end_if(!hooks.make_consistent(), Status::no_convergence);
        if (propagation_) if_(has_flowed, [&] { propagation_->note_consistent(); });
        has_changed = update_modes();
      });
    }
    if (surfaces_) {
      if_(!has_changed && status == going_on, [&] {
        const HeldSurfaces::Change change = surfaces_->update();
        has_changed = change.is_made;
        if_(change.is_made, hooks.on_holding);
        if (run_.problem.may_slide()) end_if(change.would_slide, Status::sliding);
      });
    }
    if_(!has_changed && status == going_on, [&] { status = events_.finish_firing(going_on); });
    if_(!has_changed && status == going_on, [&] {
      events_.read_levels(has_flowed);
      has_flowed = false;
      const Bool is_dose_due = forcing_.is_dose_due(), is_event_due = events_.is_any_due();
      has_changed = is_dose_due || is_event_due;
      if_(is_dose_due, [&] { forcing_.give_doses(); });
      if_(is_event_due && !is_dose_due, [&] {
        hooks.before_firing();
        events_.fire_first(hooks.on_fire);
      });
    });
    if (propagation_) propagation_->note_source(has_changed);
    return has_changed.get();
  };

  if (run_.problem.has_restarts() || !run_.problem.events.empty()) {
    Var<Int> iterations(run_.integer(0));
    while_(
        run_.builder, [&] { return iterate() && status == going_on; },
        [&] {
          iterations = iterations + 1;
          end_if(iterations > most_iterations, Status::too_many_events);
        });
    end_if(status == going_on && is_chattering(), Status::too_many_events);
  } else {
    iterate();
  }

  return status;
}

Int Discontinuities::reinitialise(const Hooks& hooks, Int going_on) {
  events_.read_before_switching();
  if (propagation_) propagation_->enter();
  if (surfaces_) surfaces_->enter();
  if (run_.problem.holds_time) if_(run_.t() == run_.clock.start(), [&] { forcing_.update_inputs(); });
  const Real next_knot = run_.problem.holds_time ? run_.time(INFINITY) : forcing_.update_inputs();

  if (renormaliser_) renormaliser_->enter();
  if (saltation_) {
    std::vector<Real> changes = switches_.changes();
    if (forcing_.regimen)
      for (Real& change : changes) change = select(forcing_.regimen->has_jumped(), 0, change);
    changes.push_back(to_real(run_.config.real, forcing_.is_dose_due() || events_.is_at_listed_time()));
    saltation_->enter(Vec(run_.builder, run_.config.real, changes), [&] { hooks.on_jump(Side::before); });
  }
  const Real next_stop = min(next_knot, switches_.update_in_time());
  const Int status = iterate_events(hooks, going_on);
  Real stop = min(min(next_stop, events_.next_time()), forcing_.next_dose_time());
  if (propagation_) stop = min(stop, propagation_->leave(stop));
  // A run that stops here ends at the shifted time.
  if (saltation_) if_(status == going_on, [&] { saltation_->leave([&] { hooks.on_jump(Side::after); }); });
  if (saltation_ && propagation_) propagation_->note_present();
  if (renormaliser_) renormaliser_->leave();

  const Real end = run_.clock.end();
  limit_ = select(stop < end - run_.clock.rounding_at(end),
                  max(stop, run_.t() + run_.clock.rounding_at(run_.t())), end);
  return status;
}

}  // namespace odec::integrate
