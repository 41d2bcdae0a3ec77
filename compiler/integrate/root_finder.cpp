#include "compiler/integrate/root_finder.h"

#include <cmath>

#include "compiler/numerics/refine_root.h"
#include "compiler/numerics/subdivide.h"

namespace odec::integrate {
namespace {

std::vector<Expr> joined(std::vector<Expr> first, const std::vector<Expr>& second) {
  first.append_range(second);
  return first;
}

}  // namespace

RootFinder::RootFinder(Run& run, std::vector<Expr> expressions, int derivative, size_t floors,
                       int max_bisections)
    : StepFunction(run, std::move(expressions), derivative, 6,
                   derivative == 0 ? symbolic::Rounding::as_written : symbolic::Rounding::free),
      signs_(expressions_.size() - floors),
      max_bisections_(max_bisections),
      bounds_(enclosure(joined(expressions_, by_theta(expressions_)), 2)) {}

// Where all are of one kind, a loop over them needs no code for the other.
Bool RootFinder::is_sign(Int i) const {
  return signs_ == 0 || signs_ == expressions_.size() ? boolean(run_.builder, signs_ > 0) : i < signs_;
}

Real RootFinder::mode_of(Real value, Int i) const {
  return select(is_sign(i), to_real(value.type(), value > 0), floor(value));
}

// A NaN keeps any floor.
Bool RootFinder::keeps_mode(Real value, Real mode, Int i) const {
  return select(is_sign(i), (value > 0) == (mode != 0), !(value < mode || value >= mode + 1));
}

Real RootFinder::margin(Real value, Real mode, Int i) const {
  return select(is_sign(i), select(mode != 0, value, -value), min(value - mode, mode + 1 - value));
}

Vec RootFinder::modes_at(const DenseOutput& dense, Real theta) const {
  const Vec values = at(dense, theta);
  return values.map([&](Int i) { return mode_of(values[i], i); });
}

Real RootFinder::locate(const DenseOutput& dense, Real before, Real past, const Vec& modes,
                        const Vec& values_past, double precision) const {
  // There is no use in telling apart what is the same time, unless the step is so short that the variables at
  // the crossing would suffer. A crossing at θ = 0 needs a bound of its own.
  constexpr double coarsest = 0x1p-30, finest = 1e-30;
  const Real resolution = min(
      fma(run_.to_working(abs(dense.start)), epsilon(Type::f64) * estimate_reciprocal(dense.length), finest),
      coarsest);
  return refine_root(before, past, resolution, precision, [&](Real theta) {
    const Vec values = at(dense, theta);
    const Real nearest = reduce(Op::min, modes.size(), run_.number(INFINITY), [&](Real so_far, Int i) {
      // Towards the side on which the expression leaves, if it does.
      const Real wall = modes[i] + to_real(theta.type(), values_past[i] > modes[i]);
      const Real own = select(is_sign(i), margin(values[i], modes[i], i),
                              select(wall > modes[i], wall - values[i], values[i] - wall));
      return select(keeps_mode(values_past[i], modes[i], i), so_far, min(so_far, own));
    });
    return RootSample{nearest, !all_of(modes, [&](Int i) { return keeps_mode(values[i], modes[i], i); })};
  });
}

RootFinder::Crossing RootFinder::first_crossing(const DenseOutput& dense, Real from, Real to,
                                                const Vec& modes, double precision) const {
  const size_t count = modes.size();
  const auto stays_within = [&](const Vec& bounds, Int i) {
    const Real low = bounds[i], high = bounds[i + 2 * count], mode = modes[i];  // a NaN proves nothing
    return select(is_sign(i), select(mode != 0, low > 0, high <= 0), low >= mode && high < mode + 1);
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
  const Vec overall = enclose(bounds_, dense);
  if_(!all_of(modes, [&](Int i) { return stays_within(overall, i); }), [&] {
    const VecVar values_past(at(dense, to));
    is_simple = is_resolved(overall, values_past.get());
    is_found = has_crossed(values_past.get());
    if_(!is_simple, [&] {
      subdivide(from, to, radians(dense), max_bisections_, [&](const Subinterval& piece) {
        const Vec values = at(dense, piece.to);
        const SubintervalVerdict verdict{
            is_resolved(enclose(bounds_, dense.part(piece.from, piece.to)), values), has_crossed(values)};
        is_found = verdict.ends_search && (verdict.is_resolved || piece.is_final);
        before = piece.from;
        past = piece.to;
        values_past.set(values);
        return verdict;
      });
    });
    if_(is_found, [&] { past = locate(dense, before, past, modes, values_past.get(), precision); });
  });
  return {is_found, past, is_simple};
}

}  // namespace odec::integrate
