// A group's lanes step together. A lane whose run needs anything else, such as an event or a successor,
// waits, because the whole group would wait for it meanwhile. Once the waiting has cost about as much as
// serving them would, all who wait are served at once. So neighbours that finish together start together,
// while lanes with very different runs refill one by one, and neither changes what a run computes.
#include "compiler/integrate/kernels.h"

#include <algorithm>
#include <cstddef>

#include "compiler/integrate/integrator.h"
#include "compiler/kernel/run_queue.h"

namespace odec::integrate {
namespace {

// Roughly the operations in retiring a run and starting the next.
constexpr double service_operations = 400;
// An implicit run also ends with a search for growing modes, which costs about so many steps.
constexpr double search_steps = 2;
// The loop of steps has a budget. A step takes `waiting_cost` units of it for each lane that waits, and one
// for every `operations_per_unit`. So the loop ends now and then even if no lane waits, and the group can
// look whether the launch is cancelled.
constexpr int waiting_cost = 64;
constexpr double operations_per_unit = 500;
// The flag that cancels is far away in memory, so short runs do not each look at it.
constexpr int units_between_polls = 2048, units_for_service = 128;

// Where steps are costly, an event takes only this share of one, and so a tenth of what a search takes. Lanes
// that wait for a search are then left out of the service, until their own waiting has cost as much.
constexpr double costly_step_operations = 6000, event_steps = 0.25;

class SearchQueue {
 public:
  SearchQueue(Builder& builder, const Integrator& integrator, bool is_used)
      : builder_(builder),
        integrator_(integrator),
        is_used_(is_used),
        lost_steps_(int32(builder, 0), Sharing::uniform) {}

  bool is_used() const { return is_used_; }
  // A run that is over holds nothing up unless its lane could take another.
  Int count_waiting(Bool can_refill) const {
    if (!is_used_) return int32(builder_, 0);
    return count_lanes(integrator_.is(Phase::searching) || (can_refill && integrator_.is_over()));
  }
  void note_step(Int waiting) { lost_steps_ = lost_steps_ + waiting; }
  void if_due(const Body& serve) {
    if (!is_used_) return serve();
    const Bool is_busy = any_lane(integrator_.is(Phase::stepping) || integrator_.is(Phase::reinitialising));
    if_(!is_busy || lost_steps_ >= lane_count(builder_) * static_cast<int>(search_steps), [&] {
      lost_steps_ = 0;
      serve();
    });
  }

 private:
  Builder& builder_;
  const Integrator& integrator_;
  bool is_used_;
  Var<Int> lost_steps_;
};

// Returns the units of budget that it has used.
Int step_while_worthwhile(Builder& builder, Integrator& integrator, SearchQueue& searches, Bool can_refill,
                          const KernelConfig& config) {
  const double step_operations = config.step_cost;
  const Int lanes = lane_count(builder), left_out = searches.count_waiting(can_refill);
  const Int wanted = select(can_refill, lanes - left_out, count_lanes(integrator.is(Phase::stepping)));
  const Int full_cost =
      wanted * waiting_cost +
      std::clamp<int>(std::min(integrator.steps_at_once() * step_operations / operations_per_unit, 1e6), 1,
                      waiting_cost / 2);
  const double service_steps = searches.is_used()
                                   ? event_steps
                                   : std::clamp(service_operations / step_operations +
                                                    (config.method.is_implicit() ? search_steps : 0),
                                                0.6, 2.0);
  const Int full_budget = lanes * static_cast<int>(service_steps * waiting_cost);
  Var<Int> budget(full_budget, Sharing::uniform);
  while_(
      builder,
      [&] {
        const Int stepping = count_lanes(integrator.is(Phase::stepping));
        const Bool goes_on = stepping != 0 && budget > 0;
        budget = budget - full_cost + stepping * waiting_cost;
        return goes_on;
      },
      [&] {
        if_(integrator.is(Phase::stepping), [&] { integrator.step(); });
        searches.note_step(left_out);
      });
  return full_budget - budget;
}

Bool has_mark(Builder& builder, const RunQueue::Claim& claim, Status mark) {
  const Pointer<Int> status =
      Arguments<SolveArguments>(builder).pointer<Int>(&SolveArguments::status, Type::i8);
  Var<Bool> is_marked(claim.granted);
  if_(claim.granted, [&] { is_marked = status[claim.run] == static_cast<int>(mark); });
  return is_marked;
}

Bool takes_run(Builder& builder, const RunQueue::Claim& claim, const KernelConfig& config) {
  const Bool is_own = config.takes ? has_mark(builder, claim, *config.takes) : claim.granted;
  if (!config.marks.contains(Status::history_full)) return is_own;
  return select(Arguments<SolveArguments>(builder)[&SolveArguments::has_grown] != 0,
                has_mark(builder, claim, Status::history_full), is_own);
}

}  // namespace

Kernel record_solve_kernel(const derive::Problem& problem, const KernelConfig& config) {
  Builder builder(std::string(abi::solve_kernel), sizeof(SolveArguments), config.layout);
  RunQueue queue(builder);
  Integrator integrator(builder, problem, config);
  SearchQueue searches(
      builder, integrator,
      config.step_cost > costly_step_operations && config.method.is_implicit() && problem.has_restarts());
  Var<Int> since_poll(int32(builder, 0), Sharing::uniform);
  Var<Bool> goes_on(boolean(builder, true), Sharing::uniform);
  while_(
      builder, [&] { return goes_on.get(); },
      [&] {
        integrator.service();
        since_poll = since_poll + units_for_service +
                     step_while_worthwhile(builder, integrator, searches, queue.has_more(), config);
        searches.if_due([&] {
          integrator.check_stability();
          const Bool is_over = integrator.is_over();
          if_(is_over, [&] { integrator.retire(); });
          queue.tally(offsetof(abi::Queue, failed),
                      is_over && !integrator.has_succeeded() && !integrator.is_marked());
          for (const Status mark : config.marks) queue.tally(abi::offset_of_count(mark), integrator.is(mark));
          integrator.vacate_if(is_over);
        });

        const RunQueue::Claim claim = queue.claim(integrator.is(Phase::vacant));
        integrator.load(takes_run(builder, claim, config), claim.run);
        goes_on = queue.has_more() || any_lane(!integrator.is(Phase::vacant));
        if_(since_poll >= units_between_polls, [&] {
          goes_on = goes_on && !queue.is_cancelled();
          since_poll = 0;
        });
      });
  return std::move(builder).finish();
}

Kernel record_schedule_kernel(const derive::Problem& problem, const KernelConfig& config) {
  Builder builder(std::string(abi::schedule_kernel), sizeof(SolveArguments), config.layout);
  Run run(builder, problem, config);
  const model::Schedule& schedule = problem.schedule;
  const std::pair<Expr, double SolveArguments::*> intervals[] = {
      {schedule.save_every, &SolveArguments::save_every},
      {schedule.summary_every, &SolveArguments::summary_every},
      {schedule.sample_every, &SolveArguments::sample_every}};
  std::vector<Expr> wanted{schedule.start + schedule.warmup, schedule.duration};
  if (schedule.has_intervals())
    for (const auto& [own, given] : intervals) wanted.push_back(own ? own : problem.graph->constant(0));
  for_each_run(builder, [&](Int index) {
    run.index = index;
    const Vec span = run.environment.load(run.read_run_inputs().first, wanted);
    std::vector<Real> times{span[0], span[1]};
    for (size_t i = 2; i < wanted.size(); ++i)
      times.push_back(intervals[i - 2].first ? span[i] : run.arguments[intervals[i - 2].second]);
    for (Real& time : times) time = run.reported(time);
    run.store(run.arguments.pointer<Real>(&SolveArguments::recording, Type::f64), run.integer(0),
              times.size(), 0, Vec(builder, Type::f64, times));
  });
  return std::move(builder).finish();
}

}  // namespace odec::integrate
