#include "compiler/derive/unrecorded.h"

#include <unordered_set>

namespace odec::derive {
namespace {

using symbolic::Op;

// The switches wake this share of the warm-up before its end. What they set off by waking is then not
// recorded, whereas a crossing right at the end is. It is no round number, so that it meets no other switch.
constexpr double lead = 0.000618;

// It is there for a summary to count.
bool only_counts(const Event& event) {
  return event.assignments.empty() && !event.stops && event.log_number < 0;
}

ExprSet reached_from(const std::vector<Expr*>& expressions, const std::vector<Switch*>& switches) {
  ExprMap<Expr> arguments;
  for (const Switch* each : switches) arguments[each->mode] = each->argument;
  ExprSet reached;
  for (const Expr* root : expressions) reached.insert(*root);
  for (size_t i = 0; i < reached.size(); ++i) {
    const Expr node = reached.values()[i];
    for (const Expr operand : node.operands()) reached.insert(operand);
    if (const auto argument = arguments.find(node); argument != arguments.end())
      reached.insert(argument->second);
  }
  return reached;
}

}  // namespace

void spare_warmup(Problem& problem) {
  std::vector<Switch*> switches;
  for (auto* list : {&problem.time_switches, &problem.state_switches})
    for (Switch& each : *list) switches.push_back(&each);
  std::vector<Expr*> of_summaries;
  for (Summary& summary : problem.summaries) of_summaries.push_back(&summary.subject);
  for (Event& event : problem.events)
    if (only_counts(event))
      of_summaries.insert(of_summaries.end(), {&event.level, &event.jumping_difference, &event.guard});
  std::erase_if(of_summaries, [](const Expr* e) { return !*e; });
  if (switches.empty() || of_summaries.empty()) return;

  const ExprSet summarised = reached_from(of_summaries, switches);
  std::unordered_set<const Expr*> spared(of_summaries.begin(), of_summaries.end());
  for (const Switch* each : switches)
    if (summarised.contains(each->mode)) spared.insert(&each->argument);
  std::vector<Expr*> others = problem.all_expressions();
  std::erase_if(others, [&](const Expr* e) { return spared.contains(e); });
  const ExprSet needed = reached_from(others, switches);
  std::erase_if(switches, [&](const Switch* each) {
    return !summarised.contains(each->mode) || needed.contains(each->mode);
  });
  if (switches.empty()) return;

  const Expr is_early = problem.graph->symbol("is early");
  for (Switch* each : switches)
    each->argument = apply(Op::select, is_early, problem.graph->constant(0), each->argument);
  const model::Schedule& schedule = problem.schedule;
  // Without a warm-up they never sleep. To wake at the start would be a jump that keeps its time, beside any
  // that a sensitivity moves.
  const Expr time_left =
      apply(Op::select, schedule.warmup, schedule.start + (1 - lead) * schedule.warmup - problem.time,
            problem.graph->constant(-1));
  problem.time_switches.insert(problem.time_switches.begin(), {is_early, time_left, false});
}

}  // namespace odec::derive
