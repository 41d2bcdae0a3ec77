#include "compiler/derive/switches.h"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>
#include <ranges>

#include "compiler/symbolic/arrays.h"
#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Facts;
using symbolic::Op;

// How a node changes between two switches.
enum class Motion { none, linear_in_time, with_time, with_state };

bool is_kink(Expr e) { return traits(e.op()).continuity == symbolic::Continuity::kink; }

// max(x, 0)^n only keeps a variable that rounding has taken below 0 from spoiling the power.
bool is_guarded_power(Expr e) {
  return e.op() == Op::power && is_kink(e[0]) && e[0].operands().back().op() == Op::symbol &&
         (e[0].op() == Op::abs || e[0][0].is(0));
}

// Leaves out those that only steer a blend, and perhaps the guards of powers.
ExprSet kinks_in(std::span<const Expr> roots, bool counts_guards) {
  ExprSet reached(roots.begin(), roots.end()), kinks;
  const std::vector<Expr> nodes = post_order(roots);
  for (const Expr node : std::views::reverse(nodes)) {
    if (!reached.contains(node)) continue;
    if (is_kink(node)) kinks.insert(node);
    const bool is_guarded = !counts_guards && is_guarded_power(node);
    for (const Expr operand : node.operands().subspan(node.op() == Op::blend || is_guarded ? 1 : 0))
      reached.insert(operand);
  }
  return kinks;
}

// A search for turning points goes by the slopes, which can be the same on both sides of a hump with corners.
// The least or the greatest of many terms has no such hump.
bool can_hide_hump(const Summary& summary) {
  using enum model::SummaryKind;
  const auto kind = summary.kind;
  if (!summary.subject || kind == mean || kind == std || kind == rms || kind == integral || kind == distance)
    return false;
  const ExprSet kinks = kinks_in(std::span(&summary.subject, 1), true);
  const auto are_all = [&](Op op) { return std::ranges::count(kinks, op, &Expr::op) == std::ssize(kinks); };
  return kinks.size() > 1 && !are_all(Op::min) && !are_all(Op::max);
}

// Tangents cannot cross a jump beside constraints, and a step with noise does not end at one. Most angles
// never reach their cut, so those jobs leave it to the error control.
bool can_lock_cuts(const Problem& problem) {
  const bool has_tangents =
      !problem.perturbations.empty() ||
      std::ranges::contains(problem.summaries, model::SummaryKind::lyapunov, &Summary::kind);
  return problem.noises.empty() && !(has_tangents && problem.has_constraints());
}

class ModeExtractor {
 public:
  ModeExtractor(Problem& problem, double epsilon)
      : problem_(problem),
        epsilon_(epsilon),
        in_state_(problem.symbols()),
        in_time_(std::array{problem.time}) {
    for (const Expr symbol : problem.forcing.coefficients)
      in_time_.add_variable(symbol, Facts::not_polynomial);
    if (problem.forcing.knot) in_time_.add_variable(problem.forcing.knot, Facts::not_polynomial);
    // When a surface lets go may follow from time alone, but it takes hold after the time switches are set.
    for (const Surface& surface : problem.surfaces)
      if (surface.margin) in_state_.add_variable(surface.margin);
  }

  // All but the kinks in the states.
  std::vector<Expr> lock_jumps(std::span<const Expr> roots) {
    const ExprSet kinks = kinks_in(roots, true);
    return rewrite(roots, [&](Expr original, Expr e) {
      if (original.is_condition()) unlocked_[original] = unlocked(original, e);
      if (e.operands().empty()) return e;
      if (original.op() == Op::blend && e.op() == Op::blend)
        return apply(Op::blend, unlocked_.at(original[0]), e[1], e[2]);
      if (original.op() == Op::select && e.op() == Op::select && !is_masking(e)) return rescued(original, e);
      if (motion(e) == Motion::none) return e;
      if (is_kink(e) && (motion(e) == Motion::with_state || !kinks.contains(original))) return e;
      return has_limited_domain(e) ? with_free_kinks(e) : lock(e);
    });
  }

  // It comes second, so that a switch which is also a jump's is not taken for a mere kink.
  std::vector<Expr> lock_kinks(std::span<const Expr> roots, const ExprSet& kinks) {
    const size_t jumps = switches_.size();
    std::vector<Expr> locked = rewrite(roots, [&](Expr original, Expr e) {
      if (has_limited_domain(e)) return with_free_kinks(e);
      return kinks.contains(original) && motion(e) == Motion::with_state ? lock(e) : e;
    });
    for (Switch& each : std::span(switches_).subspan(jumps)) each.is_kink = true;
    return locked;
  }

  // Steps end at the kinks of an expression that stays as it is.
  void stop_at_kinks(Expr e) {
    const Expr locked = lock_kinks(std::span(&e, 1), kinks_in(std::span(&e, 1), true)).front();
    breakpoints_.push_back(locked);
  }

  // Keeps the switches that the expressions use, and the breakpoints.
  void finish(const std::vector<Expr*>& expressions) {
    std::vector<Expr> roots = breakpoints_;
    for (const Expr* expression : expressions) roots.push_back(*expression);
    ExprSet used;
    const auto use = [&](std::span<const Expr> nodes) {
      for (const Expr node : post_order(nodes, [&](Expr e) { return used.contains(e); })) used.insert(node);
    };
    use(roots);
    for (const Switch& each : std::views::reverse(switches_))
      if (used.contains(each.mode)) use(std::span(&each.argument, 1));
    for (const Switch& each : switches_)
      if (used.contains(each.mode))
        (motion(each.mode) == Motion::none ? problem_.time_switches : problem_.state_switches)
            .push_back(each);
  }

 private:
  // A blend's condition is no discontinuity, so its comparisons stay. `rebuilt` has their operands locked.
  Expr unlocked(Expr condition, Expr rebuilt) const {
    const auto part = [&](int i) { return unlocked_.at(condition[i]); };
    if (condition.op() == Op::logical_not) return apply(Op::logical_not, part(0));
    if (condition.op() == Op::logical_and || condition.op() == Op::logical_or)
      return apply(condition.op(), part(0), part(1));
    return rebuilt;
  }

  Motion motion(Expr e) {
    if (in_state_.varies(e)) return Motion::with_state;
    const int degree = in_time_.degree(e);
    return degree == 0 ? Motion::none : degree == 1 ? Motion::linear_in_time : Motion::with_time;
  }

  // Whether it can be NaN for finite states.
  bool is_partial(Expr e) {
    for (const Expr node : post_order(std::span(&e, 1), [&](Expr x) { return is_partial_.contains(x); }))
      if (!is_partial_.contains(node))
        is_partial_.emplace(
            node, motion(node) != Motion::none &&
                      (has_limited_domain(node) ||
                       std::ranges::any_of(node.operands(), [&](Expr x) { return is_partial_.at(x); })));
    return is_partial_.at(e);
  }

  Expr mode(Expr argument, bool is_floor) {
    Expr& known = (is_floor ? floors_ : signs_)[argument];
    if (known) return known;
    known = problem_.graph->symbol(fmt::format("mode{}", switches_.size()));
    if (motion(argument) > Motion::linear_in_time) in_state_.add_variable(known);
    switches_.push_back({known, argument, is_floor});
    return known;
  }
  Expr positive(Expr argument) { return mode(argument, false); }
  Expr floor(Expr argument) { return mode(argument, true); }

  // A solution that rests on a kink would cross it with each rounding error, so the mode has some hysteresis.
  Expr clearly_positive(Expr argument, Expr level) {
    constexpr double roundings = 32;
    const bool is_new = !signs_.contains(argument);
    const Expr mode = positive(argument);
    const Expr size = apply(Op::min, apply(Op::abs, level), problem_.graph->constant(FLT_MAX));
    if (is_new) switches_.back().argument = argument + (2 * mode - 1) * (roundings * epsilon_ * size);
    return mode;
  }

  // A window such as |V + 41| < 1e-5 becomes its two edges. A step passes over both, and the root finder
  // would have to bisect down to the window's width, whereas each edge is a plain crossing.
  Expr exceeds(Expr a, Expr b) {
    const auto is_distance = [&](Expr e, Expr bound) {
      return e.op() == Op::abs && motion(e) == Motion::with_state && bound.constant() > 0;
    };
    if (is_distance(a, b)) return apply(Op::logical_or, positive(a[0] - b), positive(-b - a[0]));
    if (is_distance(b, a)) return apply(Op::logical_and, positive(a - b[0]), positive(b[0] + a));
    return positive(a - b);
  }

  Expr lock(Expr e) {
    switch (e.op()) {
      case Op::less: return exceeds(e[1], e[0]);
      case Op::less_equal: return apply(Op::logical_not, exceeds(e[0], e[1]));
      case Op::equal:
      case Op::not_equal: {
        // A state passes through an exact value unseen; a time can be landed on.
        if (motion(e[0] - e[1]) != Motion::linear_in_time) return e;
        const Expr differs = apply(Op::logical_or, positive(e[0] - e[1]), positive(e[1] - e[0]));
        return e.op() == Op::equal ? apply(Op::logical_not, differs) : differs;
      }
      case Op::sign: return positive(e[0]) - positive(-e[0]);
      case Op::floor: return floor(e[0]);
      case Op::ceil: return -floor(-e[0]);
      case Op::round: return apply(Op::select, positive(e[0]), floor(e[0] + 0.5), -floor(0.5 - e[0]));
      case Op::modulo: return e[0] - e[1] * floor(e[0] / e[1]);
      case Op::atan2: return can_lock_cuts(problem_) ? continued_angle(e[0], e[1]) : e;
      case Op::abs:
      case Op::max:
      case Op::min: return kink(e);
      default: return e;
    }
  }

  // On the kink itself the operand that moves holds, so that max(x, 0) follows a perturbation of x = 0.
  Expr kink(Expr e) {
    Expr usual = e[0], other = e.op() == Op::abs ? -e[0] : e[1];
    if (motion(usual) < motion(other)) std::swap(usual, other);
    const Expr lead = e.op() == Op::abs ? other : e.op() == Op::max ? other - usual : usual - other;
    const bool is_difference = e.op() == Op::abs && usual.op() == Op::subtract;
    const Expr level = is_difference ? usual[1] : e.op() == Op::abs ? problem_.graph->constant(0) : other;
    const Expr leads = motion(lead) == Motion::with_state ? clearly_positive(lead, level) : positive(lead);
    const Expr locked = apply(Op::select, leads, other, usual);
    if (locked.op() == Op::select) locked_kinks_[locked] = e;
    return locked;
  }

  void note_unheld(Expr modes) {
    problem_.has_unheld_switches = problem_.has_unheld_switches || motion(modes) == Motion::with_state;
  }

  // The kink in sqrt(max(x, 0)) is a guard, so it must not be held past its switch. Steps still end there.
  Expr with_free_kinks(Expr e) {
    if (locked_kinks_.empty()) return e;
    return rewrite(std::span(&e, 1),
                   [&](Expr original, Expr rebuilt) {
                     const auto kink = locked_kinks_.find(original);
                     if (kink == locked_kinks_.end()) return rebuilt;
                     breakpoints_.push_back(original[0]);
                     note_unheld(original[0]);
                     const Op op = kink->second.op();
                     return rebuilt.op() != Op::select ? rebuilt
                            : op == Op::abs            ? apply(op, rebuilt[1])
                                                       : apply(op, rebuilt[1], rebuilt[2]);
                   })
        .front();
  }

  // A step holds a branch a little past its switch, where `if x > 0 then sqrt(x) else 0` would be NaN.
  Expr rescued(Expr original, Expr e) {
    if (motion(e) == Motion::none || !(is_partial(e[1]) || is_partial(e[2]))) return e;
    note_unheld(e[0]);
    return apply(Op::blend, apply(Op::equal, e, e), e, apply(Op::blend, original[0], e[1], e[2]));
  }

  // In the left half plane the angle is continued across its cut, from the side that the mode has. The mode
  // must change back somewhere, and does so on a ray on which no solution is likely to rest.
  Expr continued_angle(Expr y, Expr x) {
    constexpr double slope_of_ray = 0.618;
    const Expr zero = problem_.graph->constant(0), is_left = apply(Op::less, x, zero);
    const Expr is_below = positive(slope_of_ray * apply(Op::max, x, zero) - y);
    const Expr mirror = apply(Op::blend, is_left, zero - 1, zero + 1);
    return apply(Op::atan2, mirror * y, mirror * x) +
           apply(Op::blend, is_left, std::numbers::pi * (1 - 2 * is_below), zero);
  }

  Problem& problem_;
  double epsilon_;
  Facts in_state_;
  Facts in_time_;
  ExprMap<bool> is_partial_;
  ExprMap<Expr> unlocked_;
  ExprMap<Expr> locked_kinks_;  // by the selections that stand for them
  ExprMap<Expr> signs_;
  ExprMap<Expr> floors_;
  std::vector<Switch> switches_;
  std::vector<Expr> breakpoints_;
};

}  // namespace

void lock_switches(Problem& problem, Kinks kinks, double epsilon) {
  const std::vector<Expr*> followed = problem.followed_expressions();
  if (std::ranges::all_of(post_order(values_at(followed)), symbolic::is_smooth, &Expr::op)) return;
  ModeExtractor extractor(problem, epsilon);
  rewrite_in_place(followed, [&](auto roots) { return extractor.lock_jumps(roots); });

  std::vector<Expr*> equations;
  for (Variable& variable : problem.variables) equations.push_back(&variable.equation);
  if (problem.noises.empty() && kinks != Kinks::free) {
    rewrite_in_place(equations, [&](auto roots) {
      return extractor.lock_kinks(roots, kinks_in(roots, kinks == Kinks::all_locked));
    });
    for (const Summary& summary : problem.summaries)
      if (can_hide_hump(summary)) extractor.stop_at_kinks(summary.subject);
  }
  extractor.finish(followed);
}

}  // namespace odec::derive
