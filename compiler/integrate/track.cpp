#include "compiler/integrate/track.h"

#include <cmath>

#include "compiler/numerics/search.h"
#include "compiler/symbolic/bounds.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/traverse.h"

namespace odec::integrate {
namespace {

std::vector<Expr> joined(std::vector<Expr> first, const std::vector<Expr>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

Track::Track(Run& run, std::vector<Expr> expressions, int derivative, int calls)
    : run_(run),
      length_(run.problem.graph->symbol("length")),
      path_(derivative + 2),
      expressions_(std::move(expressions)) {
  const std::vector<Expr> nodes = post_order(expressions_);
  const ExprSet present(nodes.begin(), nodes.end());
  for (size_t i = 0; i < run.problem.variables.size(); ++i) {
    const Expr symbol = run.problem.variables[i].symbol;
    if (!present.contains(symbol)) continue;
    used_.push_back(i);
    for (std::vector<Expr>& level : path_)
      level.push_back(&level == &path_.front() ? symbol : run.problem.graph->symbol("path"));
  }

  std::vector<Expr> phases;
  for (const Expr node : nodes)
    if (node.op() == Op::sin || node.op() == Op::cos || node.op() == Op::tan) phases.push_back(node[0]);
  std::vector<Expr> speeds = by_theta(phases);
  std::erase_if(speeds, [](Expr speed) { return speed.is(0); });
  if (!speeds.empty()) phase_speeds_.emplace(enclosure(speeds, 2));

  for (int i = 0; i < derivative; ++i) expressions_ = by_theta(expressions_);
  std::vector<std::vector<Expr>> arguments(path_.begin(), path_.end() - 1);
  arguments.push_back({length_});
  values_.emplace(run.environment, expressions_, Formula::Signature{arguments, calls});
}

std::vector<Expr> Track::by_theta(std::span<const Expr> expressions) const {
  ExprMap<Expr> seeds{{run_.problem.time, length_}};
  for (size_t level = 0; level + 1 < path_.size(); ++level)
    for (size_t i = 0; i < used_.size(); ++i) seeds[path_[level][i]] = path_[level + 1][i];
  return differentiate(expressions, seeds);
}

Vec Track::at(const Arc& arc, Real theta) const {
  std::vector<Vec> arguments;
  for (Arc level = arc; arguments.size() + 1 < path_.size(); level = level.derivative())
    arguments.push_back(level.at(theta));
  arguments.emplace_back(run_.builder, run_.options.real, std::vector{arc.length});
  return (*values_)(arc.time_at(theta), arguments);
}

Formula Track::enclosure(std::span<const Expr> expressions, int calls) const {
  const Expr time = run_.problem.time;
  ExprMap<symbolic::Bounds> known{{time, {time, time + length_}}};
  std::vector<std::vector<Expr>> arguments;
  for (const std::vector<Expr>& level : path_) {
    std::vector<Expr> lows, highs;
    for (const Expr symbol : level)
      known[symbol] = {lows.emplace_back(time.graph().symbol("low")),
                       highs.emplace_back(time.graph().symbol("high"))};
    arguments.insert(arguments.end(), {lows, highs});
  }
  arguments.push_back({length_});
  std::vector<Expr> lows, highs;
  for (const auto& [low, high] : symbolic::enclose(expressions, known)) {
    lows.push_back(low);
    highs.push_back(high);
  }
  return {run_.environment, joined(lows, highs), {arguments, calls}};
}

Vec Track::enclose(const Formula& enclosure, const Arc& arc) const {
  std::vector<Vec> arguments;
  for (Arc level = arc; arguments.size() < 2 * path_.size(); level = level.derivative()) {
    const auto [low, high] = level.bounds();
    arguments.insert(arguments.end(), {low, high});
  }
  arguments.emplace_back(run_.builder, run_.options.real, std::vector{arc.length});
  return enclosure(arc.start, arguments);
}

Real Track::radians(const Arc& arc) const {
  if (!phase_speeds_) return run_.number(0);
  const Real fastest = largest_magnitude(enclose(*phase_speeds_, arc));
  return select(is_finite(fastest), fastest, 0);
}

ModeWatch::ModeWatch(Run& run, std::vector<Expr> expressions, int derivative, size_t floors, int halvings)
    : Track(run, std::move(expressions), derivative, 6),
      signs_(expressions_.size() - floors),
      halvings_(halvings),
      bounds_(enclosure(joined(expressions_, by_theta(expressions_)), 2)) {}

Real ModeWatch::mode_of(Real value, Int i) const {
  return select(i < signs_, to_real(value.type(), value > 0), floor(value));
}

// A NaN keeps any floor.
Bool ModeWatch::keeps_mode(Real value, Real mode, Int i) const {
  return select(i < signs_, (value > 0) == (mode != 0), !(value < mode || value >= mode + 1));
}

Real ModeWatch::margin(Real value, Real mode, Int i) const {
  return select(i < signs_, select(mode != 0, value, -value), min(value - mode, mode + 1 - value));
}

Vec ModeWatch::modes_at(const Arc& arc, Real theta) const {
  const Vec values = at(arc, theta);
  return values.map([&](Int i) { return mode_of(values[i], i); });
}

Real ModeWatch::locate(const Arc& arc, Real before, Real past, const Vec& modes, const Vec& values_past,
                       double precision) const {
  // No use in telling apart what is the same time.
  const Real resolution = fma(run_.narrow(abs(arc.start)), 0x1p-52 * estimate_reciprocal(arc.length), 1e-30);
  return find_crossing(before, past, resolution, precision, [&](Real theta) {
    const Vec values = at(arc, theta);
    const Real nearest = reduce(Op::min, modes.size(), run_.number(INFINITY), [&](Real so_far, Int i) {
      // Towards the side on which the expression leaves, if it does.
      const Real wall = modes[i] + to_real(theta.type(), values_past[i] > modes[i]);
      const Real own = select(i < signs_, margin(values[i], modes[i], i),
                              select(wall > modes[i], wall - values[i], values[i] - wall));
      return select(keeps_mode(values_past[i], modes[i], i), so_far, min(so_far, own));
    });
    return Sighting{nearest, !all_of(modes, [&](Int i) { return keeps_mode(values[i], modes[i], i); })};
  });
}

ModeWatch::Crossing ModeWatch::first_crossing(const Arc& arc, Real from, Real to, const Vec& modes,
                                              double precision) const {
  const size_t count = modes.size();
  const auto stays_within = [&](const Vec& bounds, Int i) {
    const Real low = bounds[i], high = bounds[i + 2 * count], mode = modes[i];  // a NaN proves nothing
    return select(i < signs_, select(mode != 0, low > 0, high <= 0), low >= mode && high < mode + 1);
  };
  // Whether the values at the end of a piece tell all about it.
  const auto is_resolved = [&](const Vec& bounds, const Vec& values) {
    return all_of(modes, [&](Int i) {
      const Real least_slope = bounds[i + count], greatest_slope = bounds[i + 3 * count];
      return stays_within(bounds, i) || least_slope >= 0 || greatest_slope <= 0 ||
             margin(values[i], modes[i], i) > max(-least_slope, greatest_slope);
    });
  };
  const auto has_crossed = [&](const Vec& values) {
    return !all_of(modes, [&](Int i) { return keeps_mode(values[i], modes[i], i); });
  };
  Var<Bool> is_found(boolean(run_.builder, false)), is_simple(boolean(run_.builder, true));
  Var<Real> before(from), past(to);
  const Vec overall = enclose(bounds_, arc);
  if_(!all_of(modes, [&](Int i) { return stays_within(overall, i); }), [&] {
    const VecVar values_past(at(arc, to));
    is_simple = is_resolved(overall, values_past.get());
    is_found = has_crossed(values_past.get());
    if_(!is_simple, [&] {
      cover(from, to, radians(arc), halvings_, [&](const Cell& cell) {
        const Vec values = at(arc, cell.to);
        const CellVerdict verdict{is_resolved(enclose(bounds_, arc.part(cell.from, cell.to)), values),
                                  has_crossed(values)};
        is_found = verdict.ends_search && (verdict.is_resolved || cell.is_final);
        before = cell.from;
        past = cell.to;
        values_past.set(values);
        return verdict;
      });
    });
    if_(is_found, [&] { past = locate(arc, before, past, modes, values_past.get(), precision); });
  });
  return {is_found, past, is_simple};
}

}  // namespace odec::integrate
