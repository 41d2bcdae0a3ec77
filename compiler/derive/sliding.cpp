#include "compiler/derive/sliding.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/derive/convexify.h"
#include "compiler/derive/multipliers.h"
#include "compiler/derive/thresholds.h"
#include "compiler/support/diagnostics.h"
#include "compiler/symbolic/bounds.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Facts;
using symbolic::MatrixEntry;
using symbolic::Op;
using Group = std::vector<Threshold>;

bool uses_any(std::span<const Expr> roots, const ExprSet& nodes) { return !dependents(roots, nodes).empty(); }
bool uses_any(Expr root, const ExprSet& nodes) { return uses_any(std::span(&root, 1), nodes); }

ExprSet nodes_of(const Group& group) {
  ExprSet nodes;
  for (const Threshold& threshold : group) nodes.insert(threshold.node);
  return nodes;
}

struct Candidate {
  Group group;
  const Event* impact = nullptr;  // of a wall

  Expr argument() const { return group.front().argument; }
};

class CandidateFinder {
 public:
  explicit CandidateFinder(Problem& problem)
      : problem_(problem), rates_(problem.rates()), equations_(problem.equations()) {
    for (const Variable& variable : std::span(problem.variables).subspan(problem.differential))
      algebraic_.insert(variable.symbol);
  }

  std::vector<Candidate> find() {
    for (const Event& event : problem_.events)
      if (event.rests) add_wall(event);
    add_switches();
    if (groups_.groups().empty()) return {};
    std::vector<Expr> all;
    for (const Expr* e : problem_.all_expressions()) all.push_back(*e);
    for (const Threshold& threshold : find_thresholds(all)) groups_.add(threshold, false);

    std::vector<Candidate> found;
    ExprSet held;
    for (size_t i = 0; i < groups_.groups().size(); ++i) {
      const Group& group = groups_.groups()[i];
      if (i >= impacts_.size() && !can_slide(group)) continue;
      found.push_back({group, i < impacts_.size() ? impacts_[i] : nullptr});
      for (const Threshold& threshold : group) held.insert(threshold.node);
    }
    // A surface that jumps with another has no one place while that is held.
    std::erase_if(found,
                  [&](const Candidate& each) { return !each.impact && uses_any(each.argument(), held); });
    return found;
  }

 private:
  void add_wall(const Event& event) {
    if (!problem_.noises.empty() || problem_.has_constraints())
      fail(event.span, "`rest` is not for a model with noise or constraints");
    if (event.level.op() != Op::less && event.level.op() != Op::less_equal)
      fail(event.span, "`rest` needs a wall, which is one comparison that depends on a state",
           "as in `when x < 0 { v = -0.8*v; rest }`");
    if (groups_.add(find_thresholds(std::span(&event.level, 1)).front(), true) != impacts_.size())
      fail(event.span, "another event has `rest` on this wall already");
    impacts_.push_back(&event);
  }

  // Those whose speed some threshold changes.
  void add_switches() {
    if (!problem_.noises.empty()) return;
    std::vector<Threshold> thresholds = find_thresholds(equations_);
    Facts in_state(problem_.symbols());
    std::erase_if(thresholds, [&](const Threshold& each) { return !in_state.varies(each.argument); });
    std::vector<Expr> arguments(thresholds.size());
    std::ranges::transform(thresholds, arguments.begin(), &Threshold::argument);
    const std::vector<Expr> speeds = differentiate(arguments, rates_);
    const ExprSet switched = dependents(speeds, nodes_of(thresholds));
    for (size_t i = 0; i < thresholds.size(); ++i)
      if (switched.contains(speeds[i])) groups_.add(thresholds[i], true);
  }

  bool can_slide(const Group& group) const {
    const Expr argument = group.front().argument;
    const ExprSet nodes = nodes_of(group);
    // An event that waits for the crossing, in order to take the solution elsewhere, must get to see it.
    const auto takes_over = [&](const Event& event) {
      ExprSet assigned;
      for (const Assignment& assignment : event.assignments) assigned.insert(assignment.symbol);
      return uses_any(event.level, nodes) && (event.stops || uses_any(argument, assigned));
    };
    return uses_any(differentiate(argument, rates_), nodes) && !uses_any(argument, algebraic_) &&
           !uses_any(std::span(equations_).subspan(problem_.differential), nodes) &&
           std::ranges::none_of(problem_.events, takes_over);
  }

  Problem& problem_;
  ExprMap<Expr> rates_;
  std::vector<Expr> equations_;
  ExprSet algebraic_;
  ThresholdGroups groups_;
  std::vector<const Event*> impacts_;  // of the first groups
};

// How the variables change when the wall takes 1 off the speed. A wall pushes in the direction of its
// impacts, which is how the event's changes grow with the speed.
ExprMap<Expr> direction_of_force(const Event& impact, Expr speed) {
  std::vector<Expr> assigned(impact.assignments.size());
  std::ranges::transform(impact.assignments, assigned.begin(), &Assignment::symbol);
  ExprMap<Expr> normal, direction;
  for (const MatrixEntry& slope : jacobian(std::span(&speed, 1), assigned))
    normal[assigned[slope.column]] = slope.value;
  for (const auto& [symbol, value] : impact.assignments)
    if (const Expr change = differentiate(value - symbol, normal); !change.is(0)) direction[symbol] = change;
  const Expr effect = differentiate(speed, direction);
  if (effect.is(0))
    fail(impact.span, "`rest` needs an event that changes the speed towards the wall",
         "as in `when x < 0 { v = -0.8*v; rest }`");
  for (auto& [symbol, change] : direction) change = -change / effect;
  return direction;
}

// Rewrites the problem for the surfaces that it holds.
class Holder {
 public:
  Holder(Problem& problem, std::span<const Candidate> candidates)
      : problem_(problem), graph_(*problem.graph), candidates_(candidates) {
    for (size_t i = 0; i < candidates.size(); ++i) add_sides(candidates[i], problem.surfaces[i]);
  }

  // Returns false, and changes no formula, if that would make them too large.
  bool hold() {
    std::vector<Expr*> places, conditions;
    for (Event& event : problem_.events)
      for (Expr* condition : {&event.level, &event.guard, &event.jumping_difference})
        if (*condition) conditions.push_back(condition);
    const std::set<Expr*> is_condition(conditions.begin(), conditions.end());
    std::ranges::copy_if(problem_.all_expressions(), std::back_inserter(places),
                         [&](Expr* e) { return !is_condition.contains(e); });
    bool fits = true;
    rewrite_in_place(places, [&](std::span<const Expr> roots) {
      const auto results = convexify(with_stand_ins(roots), sides_);
      fits = results.has_value();
      return results.value_or(std::vector(roots.begin(), roots.end()));
    });
    if (!fits) return false;
    // A condition is true or false on the surface, as it is written.
    rewrite_in_place(conditions, [&](auto roots) { return substitute(with_stand_ins(roots), on_surfaces_); });
    add_multipliers();
    return true;
  }

 private:
  Expr number(double value) const { return graph_.constant(value); }

  void add_sides(const Candidate& candidate, Surface& surface) {
    surface.is_held = graph_.symbol("held");
    surface.level = graph_.symbol("level");
    surface.offset = graph_.symbol("offset");
    surface.margin = graph_.symbol("margin");
    surface.argument = surface.argument - surface.offset;
    const Expr level = surface.kind == Surface::Kind::floor ? surface.level : number(0);
    positions_.push_back(apply(Op::blend, surface.is_held, level, surface.argument));
    SurfaceSides sides{surface.is_held, graph_.symbol(candidate.impact ? "force" : "share")};
    for (const Threshold& threshold : candidate.group) {
      const Expr free = threshold.value_at(positions_.back());
      const Expr stand_in = stand_ins_[threshold.node] = candidate.impact ? free : graph_.symbol("threshold");
      if (candidate.impact) continue;
      sides.above[stand_in] = threshold.value_at(level + 0.5);
      sides.below[stand_in] = threshold.value_at(level - 0.5);
      sides.free[stand_in] = on_surfaces_[stand_in] = free;
    }
    sides_.push_back(std::move(sides));
  }

  std::vector<Expr> with_stand_ins(std::span<const Expr> roots) const {
    return rewrite(roots, [&](Expr original, Expr e) {
      if (original.op() == Op::blend && e.op() == Op::blend) return apply(Op::blend, original[0], e[1], e[2]);
      return stand_ins_.contains(original) ? stand_ins_.at(original) : e;
    });
  }

  // The last impact is inelastic on all the walls that hold, or it would leave a speed on the others to creep
  // at. It is kept with the first wall.
  void add_wall_forces() {
    ExprMap<Expr> stopped;
    std::vector<Multiplier> impulses;
    for (size_t i = 0; i < candidates_.size() && candidates_[i].impact; ++i) {
      const Surface& wall = problem_.surfaces[i];
      impulses.push_back({graph_.symbol("impulse"), wall.speed, wall.is_held});
      for (const auto& [symbol, change] : direction_of_force(*candidates_[i].impact, wall.speed)) {
        const Expr if_held = apply(Op::blend, wall.is_held, change, number(0));
        Expr& rate = problem_.variables[problem_.index_of(symbol)].equation;
        rate = rate + sides_[i].share * if_held;
        Expr& value = stopped.try_emplace(symbol, symbol).first->second;
        value = value + impulses.back().symbol * if_held;
      }
    }
    if (impulses.empty()) return;
    for (Multiplier& impulse : impulses) impulse.balance = substitute(impulse.balance, stopped);
    Surface& first = problem_.surfaces.front();
    for (const auto& [symbol, value] : stopped) {
      first.stopped_symbols.push_back(symbol);
      first.stopped_values.push_back(value);
    }
    first.stopped_values = substitute(first.stopped_values, solve_multipliers(impulses));
  }

  // What a held surface keeps constant.
  Expr invariant_of(size_t i) const {
    return candidates_[i].impact ? problem_.surfaces[i].speed : candidates_[i].argument();
  }

  void add_multipliers() {
    add_wall_forces();
    std::vector<Expr> invariants;
    for (size_t i = 0; i < candidates_.size(); ++i) invariants.push_back(invariant_of(i));
    const std::vector<Expr> balances = differentiate(invariants, problem_.rates());
    std::vector<Multiplier> multipliers;
    for (size_t i = 0; i < candidates_.size(); ++i) {
      multipliers.push_back({sides_[i].share, balances[i], sides_[i].is_held});
      add_letting_go(i, multipliers.back());
    }
    keep_exactly(invariants);
    const ExprMap<Expr> values = solve_multipliers(multipliers);
    rewrite_in_place(problem_.all_expressions(), [&](auto roots) { return substitute(roots, values); });
  }

  // A side lets go when the solution would move into it, with the other multipliers as they are.
  void add_letting_go(size_t i, const Multiplier& multiplier) {
    Surface& surface = problem_.surfaces[i];
    const auto balance_at = [&](double share) {
      return substitute(multiplier.balance, {{multiplier.symbol, number(share)}});
    };
    const auto exceeds_margin = [&](Expr e) {
      return apply(Op::less, number(0), apply(Op::blend, surface.is_held, e - surface.margin, number(-1)));
    };
    surface.side = candidates_[i].group.front().side_at(positions_[i]);
    if (candidates_[i].impact) {
      surface.pull = balance_at(0);
      surface.leaves = -exceeds_margin(-surface.pull);
      return;
    }
    surface.leaves = exceeds_margin(balance_at(1)) - exceeds_margin(-balance_at(-1));
    surface.speed = multiplier.balance;
  }

  // The rate of one variable of each held surface follows from the others' without a multiplier, and so
  // without its rounding noise. Going outwards from the surfaces that fix a variable by themselves, bodies
  // that stick to the ground stand exactly still.
  void keep_exactly(std::span<const Expr> invariants) {
    std::vector<std::vector<MatrixEntry>> slopes(invariants.size());
    for (const MatrixEntry& slope : jacobian(invariants, problem_.symbols()))
      slopes[slope.row].push_back(slope);
    const std::vector<Expr> by_time = differentiate(invariants, {{problem_.time, number(1)}});
    std::vector<bool> is_kept(problem_.variables.size());
    const auto is_open = [&](const MatrixEntry& slope) { return !is_kept[slope.column]; };
    for (bool has_found = true; std::exchange(has_found, false);) {
      for (std::vector<MatrixEntry>& row : slopes) {
        const auto kept = row.size() == 1 ? row.begin() : std::ranges::find_if(row, is_open);
        if (row.size() != 1 && (std::ranges::count_if(row, is_open) != 1 || !kept->value.constant()))
          continue;
        Expr rest = by_time[kept->row];
        for (const MatrixEntry& other : row)
          if (&other != &*kept) rest = rest + other.value * problem_.variables[other.column].equation;
        Expr& rate = problem_.variables[kept->column].equation;
        rate = apply(Op::blend, sides_[kept->row].is_held, rest.is(0) ? rest : -rest / kept->value, rate);
        is_kept[kept->column] = has_found = true;
        row.clear();
      }
    }
  }

  Problem& problem_;
  symbolic::Graph& graph_;
  std::span<const Candidate> candidates_;
  std::vector<SurfaceSides> sides_;
  std::vector<Expr> positions_;  // the arguments, which stay on their level while they are held
  ExprMap<Expr> stand_ins_;
  ExprMap<Expr> on_surfaces_;
};

void add_jump(Surface& surface, const Group& group, std::span<const MatrixEntry> gradient,
              const Problem& problem) {
  const Expr zero = problem.graph->constant(0);
  const Expr level = group.front().is_rounding ? apply(Op::floor, surface.argument + 0.5) : zero;
  const auto speed_at = [&](Expr position) {
    ExprMap<Expr> values;
    for (const Threshold& threshold : group) values[threshold.node] = threshold.value_at(position);
    return substitute(surface.speed, values);
  };
  surface.jump = speed_at(level + 0.5) - speed_at(level - 0.5);
  ExprMap<Expr> normal;
  Expr square = zero;
  for (const MatrixEntry& slope : gradient) {
    normal[problem.variables[slope.column].symbol] = slope.value;
    square = square + slope.value * slope.value;
  }
  surface.jump_slope = size_of_terms(differentiate(surface.jump, normal)) / square;
}

std::vector<Surface> surfaces_of(std::span<const Candidate> candidates, const Problem& problem) {
  std::vector<Expr> arguments(candidates.size());
  std::ranges::transform(candidates, arguments.begin(), &Candidate::argument);
  const ExprMap<Expr> rates = problem.rates();
  const std::vector<Expr> speeds = differentiate(arguments, rates), sizes = size_of_terms(arguments, {}),
                          speed_sizes = size_of_terms(speeds, {});
  std::vector<Surface> surfaces;
  for (size_t i = 0; i < candidates.size(); ++i) {
    const Threshold& first = candidates[i].group.front();
    using enum Surface::Kind;
    surfaces.push_back(
        {candidates[i].impact ? wall
         : first.is_rounding  ? floor
                              : sign,
         arguments[i], first.side_at(arguments[i]), speeds[i], sizes[i], speed_sizes[i],
         candidates[i].impact ? size_of_terms(differentiate(speeds[i], rates)) : speed_sizes[i]});
  }
  std::vector<std::vector<MatrixEntry>> gradients(candidates.size());
  for (const MatrixEntry& slope : jacobian(arguments, problem.symbols()))
    gradients[slope.row].push_back(slope);
  for (size_t i = 0; i < candidates.size(); ++i)
    if (!candidates[i].impact) add_jump(surfaces[i], candidates[i].group, gradients[i], problem);
  return surfaces;
}

}  // namespace

void add_surfaces(Problem& problem, bool slides) {
  const std::vector<Candidate> candidates = CandidateFinder(problem).find();
  const auto hold_first = [&](size_t count) {
    const std::span<const Candidate> held = std::span(candidates).first(count);
    problem.surfaces = surfaces_of(held, problem);
    return count == 0 || Holder(problem, held).hold();
  };
  const size_t walls = std::ranges::count_if(candidates, [](const Candidate& each) { return each.impact; });
  if (slides && hold_first(candidates.size())) return;
  hold_first(walls);
  // A run that this pass cannot let slide either goes on until its switches pile up.
  if (!slides) problem.surfaces.append_range(surfaces_of(std::span(candidates).subspan(walls), problem));
}

}  // namespace odec::derive
