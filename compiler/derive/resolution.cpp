#include "compiler/derive/resolution.h"

#include <cmath>
#include <map>
#include <utility>

#include "compiler/derive/domain_edges.h"
#include "compiler/symbolic/arrays.h"
#include "compiler/symbolic/bounds.h"
#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/radii.h"
#include "compiler/symbolic/singular_points.h"
#include "compiler/symbolic/singularities.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Growth;
using symbolic::Op;
using symbolic::Radii;
using symbolic::Singularity;
using symbolic::SingularPoint;

// The stages of any method see a bell whose exponent changes by twice this.
constexpr double exponent_radius = 4;
// A factor can move an edge away from u = 0, as in 1/(1 + 1e-20*exp(u)), so the limit grows only slowly.
constexpr double radius_per_distance = 1.0 / 16;
// Beyond these an exponential is 0 or infinite, and a saturating function has its limit.
constexpr double end_of_exponential = 750, end_of_saturation = 32;
// An exponent counts as steep if all but a few of its variable's others are this many times flatter.
constexpr double steepness = 2;
constexpr size_t most_steep_exponents = 4;
// The argument of a pole may change by a factor of 32.
constexpr double pole_radius = 0.94;
// A root hides no more than a corner, which its argument's slope shows. Where terms cancel, as in the speed
// of a point at rest, the bound on the higher orders alone would keep the steps short for ever.
constexpr double most_radius_per_slope = 4;
// A lower power of a wave is still a wave.
constexpr double highest_blunt_power = 8;
// In roundings of an argument's terms, within which its sign means nothing.
constexpr double argument_noise = 64;

Expr magnitude(Expr e) { return apply(Op::abs, e); }
Expr larger(Expr a, Expr b) { return apply(Op::max, a, b); }
Expr only_if(Expr condition, Expr e) { return apply(Op::blend, condition, e, e.graph().constant(0)); }

// For a sum of squares, such as a squared distance, the sum of their bases' squared radii. Otherwise null.
Expr squared_radius(Expr e, Radii& radii, int depth = 2) {
  if ((e.op() == Op::power && e[1].is(2)) || (e.op() == Op::multiply && e[0] == e[1]))
    return radii.of(e[0]) * radii.of(e[0]);
  if (e.op() != Op::add || depth == 0) return {};
  const Expr left = squared_radius(e[0], radii, depth - 1), right = squared_radius(e[1], radii, depth - 1);
  return left && right ? left + right : Expr{};
}

// An argument in which a primitive varies on a scale of 1.
struct Exponent {
  Expr argument;
  double flat_beyond;
  Expr applies;
  bool is_steep = false;
};

struct Power {
  Expr base;
  Expr exponent;
  Expr applies;
};

class ResolutionAnalysis {
 public:
  ResolutionAnalysis(const Problem& problem, std::span<const Expr> moving, Expr half_length)
      : graph_(*problem.graph), facts_(moving) {
    std::vector<Expr> roots = problem.equations();
    const Expr wait = problem.schedule.start + problem.schedule.warmup - problem.time;
    const Expr is_recorded = apply(Op::less, wait, 2 * half_length);
    for (const Summary& summary : problem.summaries)
      if (summary.subject)
        roots.push_back(apply(Op::select, is_recorded, summary.subject, graph_.constant(0)));
    const ExprMap<Expr> is_used = conditions_of_use(roots);
    for (const Expr node : post_order(roots))
      if (info(node.op()).evaluate && facts_.varies(node)) note(node, is_used.at(node));

    // A logarithm's radius is known only to first order, so it must be resolved where an exponent has one.
    std::vector<Expr> exponents(exponents_.size());
    std::ranges::transform(exponents_, exponents.begin(), &Exponent::argument);
    const ExprMap<int> in_exponents = count_uses(exponents);
    for (SingularPoint point : find_singular_points(roots, moving)) {
      if (point.kind == Singularity::logarithmic && !in_exponents.contains(point.node)) continue;
      if (point.kind == Singularity::root) {
        point.argument = without_clamp(point.argument);
        const int degree = facts_.degree(point.argument);
        if (degree < 2 || degree == symbolic::Facts::not_polynomial) continue;
      }
      poles_.push_back(point);
    }
  }

  std::vector<Expr> arguments() const {
    std::vector<Expr> all;
    for (const Exponent& exponent : exponents_) all.push_back(exponent.argument);
    for (const SingularPoint& pole : poles_) all.push_back(pole.argument);
    for (const Power& power : powers_) all.push_back(power.base);
    return all;
  }

  void build(ResolutionTest& test, Radii& quick, Radii& careful, double epsilon) {
    mark_steep_exponents();
    test.steep_excesses = exponent_excesses(quick, true).values();
    ExprSet excesses = exponent_excesses(quick, false), shares;
    for (const auto& [argument, flat_beyond, applies, is_steep] : exponents_) {
      const Expr radius = careful.of(argument),
                 distance = larger(magnitude(argument) - radius, graph_.constant(0));
      const Expr limit =
          larger(exponent_radius + radius_per_distance * distance, magnitude(argument) - flat_beyond);
      const Expr share = only_if(applies, radius / limit);
      shares.insert(share);
      if (is_steep) test.steep_shares.push_back(share);
    }
    for (const Power& power : powers_) {
      const Expr sharpness = apply(Op::sqrt, power.exponent), limit = magnitude(power.base) + 1;
      excesses.insert(only_if(power.applies, sharpness * quick.of(power.base) - limit));
      shares.insert(only_if(power.applies, sharpness * careful.of(power.base) / limit));
    }
    for (const SingularPoint& pole : poles_) {
      Expr worst = graph_.constant(0);
      for (const Expr excess : pole_excesses(pole, quick, epsilon)) {
        excesses.insert(only_if(pole.applies, excess));
        worst = larger(worst, excess);
      }
      const Expr limit =
          pole_radius * magnitude(pole.argument) + argument_noise * epsilon * size_of_terms(pole.argument);
      const Expr is_suspect =
          apply(Op::logical_and, pole.applies, apply(Op::less, graph_.constant(0), worst));
      Expr radius = careful.of(pole.argument);
      if (pole.kind == Singularity::root)
        radius = apply(Op::min, radius, most_radius_per_slope * careful.to_first_order(pole.argument));
      shares.insert(only_if(is_suspect, radius / limit));
    }
    std::ranges::copy_if(shares, std::back_inserter(test.shares), [](Expr e) { return !e.constant(); });
    std::ranges::copy_if(excesses, std::back_inserter(test.excesses),
                         [](Expr e) { return e.constant().value_or(1) > 0; });
  }

 private:
  void note(Expr node, Expr is_used) {
    const Growth growth = traits(node.op()).growth;
    if (growth == Growth::exponential || growth == Growth::saturating)
      exponents_.push_back(
          {node[0], growth == Growth::saturating ? end_of_saturation : end_of_exponential, is_used});
    if (node.op() == Op::hypot) poles_.push_back({node, Singularity::root, node, is_used});
    if (node.op() == Op::blend) note_removed_poles(node[0], is_used);
    if (node.op() == Op::power && facts_.varies(node[1]))
      return exponents_.push_back(
          {node[1] * apply(Op::log, magnitude(node[0])), end_of_exponential, is_used});
    if (node.op() != Op::power && node.op() != Op::multiply) return;

    // A power may be spelt as a product, or as a power of a power.
    const auto as_power = [&](Expr e) {
      return as_powers_.contains(e) ? as_powers_.at(e) : Power{e, graph_.constant(1)};
    };
    Power power = as_power(node[0]);
    if (node.op() == Op::multiply && as_power(node[1]).base != power.base) return;
    power.exponent =
        node.op() == Op::power ? power.exponent * node[1] : power.exponent + as_power(node[1]).exponent;
    as_powers_[node] = power;
    power.applies = apply(Op::logical_and, is_used,
                          apply(Op::less, graph_.constant(highest_blunt_power), power.exponent));
    if (!power.applies.is(0)) powers_.push_back(power);
  }

  // A quotient such as sin(u)/u varies where its series is taken, which is where |u| is below some bound.
  void note_removed_poles(Expr is_near, Expr is_used) {
    if (is_near.op() == Op::logical_or)
      for (const Expr part : is_near.operands()) note_removed_poles(part, is_used);
    if (is_near.op() == Op::less && is_near[0].op() == Op::abs && is_near[1].constant()) {
      exponents_.push_back({is_near[0][0], end_of_saturation, is_used});
      has_removed_poles_ = true;
    }
  }

  // The u and the |a| of a*u + b, for fixed a and b.
  std::pair<Expr, Expr> without_affine_map(Expr e) {
    for (Expr slope = graph_.constant(1);;) {
      const bool scales = e.op() == Op::multiply || e.op() == Op::divide;
      if (e.op() == Op::negate) {
        e = e[0];
        continue;
      }
      if (!scales && e.op() != Op::add && e.op() != Op::subtract) return {e, slope};
      const int inner = facts_.varies(e[0]) || e.op() == Op::divide ? 0 : 1;
      if (facts_.varies(e[1 - inner]) || e[inner].length() != e.length()) return {e, slope};
      if (scales) slope = apply(e.op(), slope, magnitude(e[1 - inner]));
      e = e[inner];
    }
  }

  void mark_steep_exponents() {
    ExprMap<std::multimap<double, Exponent*, std::greater<>>> families;
    for (Exponent& exponent : exponents_)
      if (const auto [u, slope] = without_affine_map(exponent.argument); slope.constant() > 0)
        families[u].emplace(*slope.constant(), &exponent);
    // The cheap radius of a whole formula is far too large, as for a sigmoid of a sum of currents.
    const auto is_formula = [](const auto& family) { return family.first.op() != Op::symbol; };
    const bool has_few_formulas =
        exponents_.size() > 4 * most_steep_exponents &&
        std::cmp_less_equal(std::ranges::count_if(families, is_formula), 2 * most_steep_exponents);
    for (const auto& [u, family] : families) {
      for (const auto& [slope, exponent] : family)
        exponent->is_steep = has_few_formulas && u.op() != Op::symbol;
      if (family.size() <= 4 * most_steep_exponents) continue;
      const double ordinary = std::next(family.begin(), most_steep_exponents)->first;
      for (const auto& [slope, exponent] : family) exponent->is_steep = slope > steepness * ordinary;
    }
  }

  // Exponents that are a*u + b for one u, as a cell's gates are, share one test.
  ExprSet exponent_excesses(Radii& radii, bool of_steep) {
    ExprMap<Expr> steepest;
    for (const Exponent& exponent : exponents_) {
      if (exponent.is_steep != of_steep) continue;
      const auto [u, slope] = without_affine_map(exponent.argument);
      Expr& known = steepest.try_emplace(u, slope).first->second;
      known = larger(known, slope);
    }
    ExprSet excesses;
    for (const auto& [u, slope] : steepest) excesses.insert(slope * radii.of(u) - exponent_radius);
    return excesses;
  }

  // A gate's rate u/(exp(u) - 1) is positive, and resolved where its exponent is. So an exponential can stand
  // in for it, as long as no excess needs its value.
  ExprSet pole_excesses(const SingularPoint& pole, Radii& radii, double epsilon) {
    if (!has_removed_poles_) return factor_excesses(pole, radii);
    const Expr marker = graph_.symbol("stand-in");
    const auto stand_in = [&](Expr original, Expr e) {
      if (const auto multiple = as_multiple_of_exprel(original, epsilon))
        return multiple->literal * (multiple->rest * apply(Op::exp, multiple->argument + marker));
      const bool subtracts_negative = e != original && e.op() == Op::subtract && e[1].op() == Op::multiply &&
                                      e[1][0].constant().value_or(0) < 0;
      return subtracts_negative ? e[0] + -e[1][0] * e[1][1] : e;
    };
    SingularPoint simpler = pole;
    simpler.argument = rewrite(std::span(&pole.argument, 1), stand_in).front();
    const ExprSet excesses = factor_excesses(simpler, radii);
    return count_uses(excesses.values()).contains(marker) ? factor_excesses(pole, radii) : excesses;
  }

  // A product, a power or a sum of positive terms stays clear of 0 if its parts do. Exponentials always do,
  // so a denominator such as 1 + exp(u) needs no test, and K^n + x^n no power.
  ExprSet factor_excesses(const SingularPoint& pole, Radii& radii) {
    struct Part {
      Expr e;
      Expr power;
      bool is_term;  // of a sum, and so it must be positive
    };
    ExprSet excesses;
    std::array<ExprSet, 2> seen;
    const Expr one = graph_.constant(1);
    for (std::vector<Part> parts{
             {pole.argument, pole.node.op() == Op::power ? magnitude(pole.node[1]) : one, false}};
         !parts.empty();) {
      const auto [e, power, is_term] = parts.back();
      parts.pop_back();
      if (!seen[is_term].insert(e).second || is_exponential(e)) continue;
      const Expr weight = larger(power / exponent_radius, graph_.constant(1 / pole_radius));
      if (!facts_.varies(e)) {
        if (is_term) excesses.insert(-e);
      } else if (e.op() == Op::multiply || e.op() == Op::divide ||
                 (e.op() == Op::add && facts_.degree(e) == symbolic::Facts::not_polynomial &&
                  looks_positive(e))) {
        for (const Expr operand : e.operands())
          parts.push_back({operand, power, is_term || e.op() == Op::add});
      } else if (e.op() == Op::select) {
        parts.insert(parts.end(), {{e[1], power, is_term}, {e[2], power, is_term}});
      } else if (e.op() == Op::sqrt || e.op() == Op::power) {
        parts.push_back({e[0], e.op() == Op::sqrt ? power : power * magnitude(e[1]), is_term});
      } else if (const Expr squares = squared_radius(e, radii)) {
        // By the triangle inequality, the root of a sum of squares moves by at most the root of this.
        const Expr share = apply(Op::sqrt, 1 + 1 / weight) - 1;
        excesses.insert(squares - (share * share) * e);
      } else {
        excesses.insert(weight * radii.of(e) - (is_term ? e : magnitude(e)));
      }
    }
    return excesses;
  }

  bool is_exponential(Expr e) {
    return e.op() == Op::power ? facts_.varies(e[1])
                               : grows_exponentially(e) && traits(e.op()).range.low >= 0;
  }

  // Whether it is built of terms that are positive in most models: not of differences, negative literals or
  // squares, whose bases change sign. Any other sum is cheaper to test whole than to fail by its parts.
  bool looks_positive(Expr root) {
    const auto is_leaf = [&](Expr e) {
      return looks_positive_.contains(e) || is_exponential(e) || !facts_.varies(e) || is_indexing(e);
    };
    for (const Expr e : post_order(std::span(&root, 1), is_leaf)) {
      if (looks_positive_.contains(e)) continue;
      const auto does = [&](int i) { return looks_positive_.at(e[i]); };
      const Op op = e.op();
      looks_positive_.emplace(e, is_leaf(e) || op == Op::symbol ? e.constant().value_or(0) >= 0
                                 : op == Op::add || op == Op::multiply || op == Op::divide
                                     ? does(0) && does(1)
                                 : op == Op::select ? does(1) && does(2)
                                                    : op == Op::sqrt || (op == Op::power && !e[1].is(2)));
    }
    return looks_positive_.at(root);
  }

  symbolic::Graph& graph_;
  symbolic::Facts facts_;
  std::vector<Exponent> exponents_;
  std::vector<SingularPoint> poles_;
  std::vector<Power> powers_;
  ExprMap<Power> as_powers_;
  ExprMap<bool> looks_positive_;
  bool has_removed_poles_ = false;
};

}  // namespace

ResolutionTest derive_resolution_test(const Problem& problem, double epsilon) {
  ResolutionTest test{.half_length = problem.graph->symbol("half length")};
  ResolutionAnalysis analysis(problem, problem.moving_symbols(), test.half_length);
  const std::vector<Expr> arguments = analysis.arguments();
  const ExprMap<int> is_needed = count_uses(arguments);

  std::array<ExprMap<Expr>, 2> directions{{{{problem.time, test.half_length}}, {}}};
  ExprMap<Expr> radii{{problem.time, test.half_length}};
  for (const Variable& variable : problem.variables) {
    const Expr half_change = problem.graph->symbol("half change"), bow = problem.graph->symbol("bow");
    test.half_changes.push_back(half_change);
    test.bows.push_back(bow);
    if (!is_needed.contains(variable.symbol)) continue;
    directions[0][variable.symbol] = half_change;
    directions[1][variable.symbol] = bow;
    radii[variable.symbol] = magnitude(half_change) + magnitude(bow);
  }
  Radii quick(std::move(radii)), careful(arguments, directions);
  analysis.build(test, quick, careful, epsilon);
  for (std::vector<Expr>* list : {&test.excesses, &test.shares, &test.steep_excesses, &test.steep_shares})
    *list = spread_arrays(*list);
  return test;
}

}  // namespace odec::derive
