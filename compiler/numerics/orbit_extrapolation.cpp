#include "compiler/numerics/orbit_extrapolation.h"

namespace odec::numerics {
namespace {

// A paced cell has three or four slow modes.
constexpr size_t depth = 8;
// A secant adds a direction only if that is this share of its length. A smaller part shows only curvature.
constexpr double least_novelty = 0.01;
constexpr double least_roundings = 16;
// Going further would only follow the model's errors.
constexpr double residual_share = 0.01;

Real weighted_dot(const Vec& a, const Vec& b, const Vec& weights) {
  return reduce(Op::add, a.size(), real(a.builder(), a.type(), 0),
                [&](Real sum, Int i) { return fma(a[i] * weights[i], b[i] * weights[i], sum); });
}

// base + the sum of factors[j]*vectors[j]
Vec add_multiples(const Vec& base, const Vec& factors, const VecStack& vectors) {
  const VecVar sum(base);
  const LocalArray<Real> listed = factors.in_memory();
  for_(base.builder(), depth, [&](Int j) {
    const Real factor = listed[j];
    sum.set(base.map([&](Int i) { return fma(factor, vectors[j][i], sum.elements()[i]); }));
  });
  return sum.get();
}

// The model within the basis: M^N by its columns, and z.
class ReducedOrbit {
 public:
  ReducedOrbit(const VecStack& basis, const VecStack& slopes, const Vec& residual, const Vec& weights)
      : zeros_(generate(weights.builder(), weights.type(), depth,
                        [&](Int) { return real(weights.builder(), weights.type(), 0); })),
        power_(weights.builder(), weights.type(), depth, depth),
        first_(project(basis, residual, weights)),
        place_(first_.get()) {
    for_(weights.builder(), depth, [&](Int j) {
      const Vec column = project(basis, slopes[j], weights);
      power_.set(j, column.map([&](Int i) { return column[i] + to_real(column.type(), i == j); }));
    });
  }

  Vec place() const { return place_.get(); }
  Vec doubled_place() const { return add_multiples(place(), place(), power_); }
  Bool has_converged() const {
    const Vec first = first_.get(), left = add_multiples(zeros_, first, power_);
    return dot(left, left) < residual_share * residual_share * dot(first, first);
  }

  void double_iterations(const Vec& doubled) const {
    Builder& builder = zeros_.builder();
    place_.set(doubled);
    const VecStack square(builder, zeros_.type(), depth, depth);
    for_(builder, depth, [&](Int j) { square.set(j, add_multiples(zeros_, power_[j], power_)); });
    for_(builder, depth, [&](Int j) { power_.set(j, square[j]); });
  }

 private:
  static Vec project(const VecStack& basis, const Vec& vector, const Vec& weights) {
    const LocalArray<Real> parts(weights.builder(), weights.type(), depth);
    for_(weights.builder(), depth, [&](Int j) { parts.set(j, weighted_dot(basis[j], vector, weights)); });
    return Vec(parts);
  }

  Vec zeros_;
  VecStack power_;
  VecVar first_;  // Qᵀ·r
  VecVar place_;
};

}  // namespace

OrbitExtrapolation::OrbitExtrapolation(Builder& builder, Type type, size_t size)
    : points_(builder, type, size, depth),
      residuals_(builder, type, size, depth),
      known_(int32(builder, 0)) {}

// Modified Gram-Schmidt, from the latest secant on. One that adds nothing leaves a vector of zeros.
void OrbitExtrapolation::orthonormalise(const Vec& x, const Vec& residual, const Vec& weights,
                                        const VecStack& basis, const VecStack& slopes) const {
  Builder& builder = x.builder();
  for_(builder, depth, [&](Int j) {
    const VecVar secant(x.map([&](Int i) { return points_[j][i] - x[i]; }));
    const VecVar slope(x.map([&](Int i) { return residuals_[j][i] - residual[i]; }));
    const auto length = [&] { return sqrt(weighted_dot(secant.get(), secant.get(), weights)); };
    const Real least = max(least_novelty * length(), least_roundings * epsilon(x.type()));
    for_(int32(builder, 0), j, [&](Int k) {
      const Real part = weighted_dot(basis[k], secant.get(), weights);
      secant.set(x.map([&](Int i) { return fma(-part, basis[k][i], secant.elements()[i]); }));
      slope.set(x.map([&](Int i) { return fma(-part, slopes[k][i], slope.elements()[i]); }));
    });
    const Real left = length();
    const Bool is_new = j < known_ && left > least;
    basis.set(j, x.map([&](Int i) { return select(is_new, secant.elements()[i] / left, 0); }));
    slopes.set(j, x.map([&](Int i) { return select(is_new, slope.elements()[i] / left, 0); }));
  });
}

void OrbitExtrapolation::remember(const Vec& x, const Vec& residual) {
  Builder& builder = x.builder();
  for_(builder, depth - 1, [&](Int k) {
    for (const VecStack* stack : {&points_, &residuals_}) stack->set(depth - 1 - k, (*stack)[depth - 2 - k]);
  });
  points_.set(int32(builder, 0), x);
  residuals_.set(int32(builder, 0), residual);
  known_ = min(known_ + 1, depth);
}

OrbitExtrapolation::Skip OrbitExtrapolation::skip(const Vec& x, const Vec& image, const Vec& weights,
                                                  Real reach, Real most_iterations) {
  Builder& builder = x.builder();
  const Vec residual = x.map([&](Int i) { return image[i] - x[i]; });
  const Vec zeros = x.map([&](Int) { return real_like(reach, 0); });
  const VecStack basis(builder, x.type(), x.size(), depth), slopes(builder, x.type(), x.size(), depth);
  orthonormalise(x, residual, weights, basis, slopes);
  remember(x, residual);

  const ReducedOrbit orbit(basis, slopes, residual, weights);
  const auto is_trusted = [&](const Vec& place) {
    const Vec move = add_multiples(zeros, place, basis);
    return all_of(move, [&](Int i) { return abs(move[i] * weights[i]) <= reach; });
  };
  Var<Real> iterations(to_real(x.type(), largest_magnitude(orbit.place()) > 0 && is_trusted(orbit.place())));
  Var<Bool> goes_on(iterations > 0), converges(boolean(builder, false));
  while_(
      builder, [&] { return goes_on.get(); },
      [&] {
        const Vec doubled = orbit.doubled_place();
        converges = orbit.has_converged();
        goes_on = !converges && iterations < most_iterations && is_trusted(doubled);
        if_(goes_on, [&] {
          orbit.double_iterations(doubled);
          iterations = 2 * iterations;
        });
      });

  const Vec reached = orbit.place();
  const Vec place = reached.map([&](Int j) { return select(iterations > 0, reached[j], 0); });
  const Vec change = add_multiples(zeros, place, slopes), moved = add_multiples(change, place, basis);
  return {x.map([&](Int i) { return image[i] + moved[i]; }),
          x.map([&](Int i) { return residual[i] + change[i]; }), iterations, converges};
}

}  // namespace odec::numerics
