#include "compiler/numerics/linear/gmres.h"

#include <cmath>

namespace odec::numerics {
namespace {

// A longer cycle converges in fewer iterations, but each of them costs a pass over the whole basis.
constexpr int cycle_length = 24, most_cycles = 8;

}  // namespace

// Arnoldi's process for W·A·P⁻¹·W⁻¹, with W the weights and P the preconditioner. Givens rotations keep its
// Hessenberg matrix triangular.
struct Gmres::Cycle {
  Cycle(Builder& builder, Type type, size_t size)
      : size(size),
        basis(builder, type, (cycle_length + 1) * size),
        directions(builder, type, cycle_length * size),
        triangle(builder, type, size_t{cycle_length} * cycle_length),
        cosines(builder, type, cycle_length),
        sines(builder, type, cycle_length),
        side(builder, type, cycle_length + 1) {}

  Vec vector(const LocalArray<Real>& array, Int j) const {
    return {array.builder(), array.type(), size, [=, this](Int i) { return array[j * size + i]; }};
  }
  void set(const LocalArray<Real>& array, Int j, const std::function<Real(Int)>& element) const {
    each(array.builder(), size, [&](Int i) { array.set(j * size + i, element(i)); });
  }
  static Int place(Int row, Int column) { return column * cycle_length + row; }

  // Rotates column j, whose entry under the diagonal is `below`.
  void rotate(Int j, Real below) const {
    for_(int32(j.builder(), 0), j, [&](Int i) {
      const Real upper = triangle[place(i, j)], lower = triangle[place(i + 1, j)];
      triangle.set(place(i, j), fma(cosines[i], upper, sines[i] * lower));
      triangle.set(place(i + 1, j), fma(cosines[i], lower, -sines[i] * upper));
    });
    const Real diagonal = triangle[place(j, j)], length = sqrt(fma(diagonal, diagonal, below * below));
    cosines.set(j, diagonal / length);
    sines.set(j, below / length);
    triangle.set(place(j, j), length);
    side.set(j + 1, -sines[j] * side[j]);
    side.set(j, cosines[j] * side[j]);
  }

  // Adds the best combination of the first `used` directions.
  void add_to(const VecVar& x, Int used) const {
    for_(used.builder(), cycle_length, [&](Int count) {
      const Int j = cycle_length - 1 - count;
      if_(j < used, [&] {
        const Real weight = side[j] / triangle[place(j, j)];
        for_(int32(j.builder(), 0), j,
             [&](Int i) { side.set(i, fma(-weight, triangle[place(i, j)], side[i])); });
        const Vec direction = vector(directions, j);
        each(j.builder(), size,
             [&](Int i) { x.elements().set(i, fma(weight, direction[i], x.elements()[i])); });
      });
    });
  }

  // After a whole cycle, the rotations give the residual without another product.
  void start_from_residual() const {
    const Int zero = int32(basis.builder(), 0);
    for_(basis.builder(), cycle_length, [&](Int j) {
      const Real sine = sines[j], cosine = cosines[j];
      set(basis, zero, [&](Int i) { return fma(cosine, vector(basis, j + 1)[i], -sine * basis[i]); });
    });
    side.set(zero, side[cycle_length]);
  }

  size_t size;
  LocalArray<Real> basis;       // orthonormal
  LocalArray<Real> directions;  // P⁻¹·W⁻¹ times each of those
  LocalArray<Real> triangle;
  LocalArray<Real> cosines;
  LocalArray<Real> sines;
  LocalArray<Real> side;  // rotated; its last element so far is the residual's norm
};

Gmres::Gmres(Builder& builder, Type type, System system, std::unique_ptr<LinearSolver> preconditioner)
    : system_(std::move(system)),
      preconditioner_(std::move(preconditioner)),
      y_(builder, type, system_.size),
      weights_(builder, type, system_.size),
      t_(real(builder, Type::f64, 0)),
      shift_(real(builder, type, 0)),
      tolerance_(real(builder, type, 0)),
      reduction_(real(builder, type, 0)) {}

Bool Gmres::setup(const Vec& jacobian, const Shift& shift, Bool /*regularises*/) {
  const Vec y = jacobian.slice(system_.point_offset, system_.size);
  aim({.t = to_f64(jacobian[system_.point_offset + system_.size]),
       .y = y,
       .shift = shift.re,
       .weights = y.map([&](Int) { return real_like(shift.re, 1); }),
       .tolerance = real_like(shift.re, 0),
       .reduction = std::pow(epsilon(y.type()), 2.0 / 3)});
  const Bool always = boolean(y.builder(), true);
  preconditioner_->setup(jacobian, shift, always);
  return always;
}

void Gmres::aim(const Aim& aim) {
  t_ = aim.t;
  y_.set(aim.y);
  shift_ = aim.shift;
  weights_.set(aim.weights);
  tolerance_ = aim.tolerance;
  reduction_ = aim.reduction;
}

// One step of Arnoldi's process, with modified Gram-Schmidt.
void Gmres::extend(const Cycle& cycle, Int j) const {
  const Vec weights = weights_.get(), last = cycle.vector(cycle.basis, j),
            next = cycle.vector(cycle.basis, j + 1);
  const Vec direction = preconditioner_->solve(last.map([&](Int i) { return last[i] / weights[i]; }));
  const Vec product = system_.product(t_, y_.get(), direction);
  const Real shift = shift_;
  cycle.set(cycle.directions, j, [&](Int i) { return direction[i]; });
  cycle.set(cycle.basis, j + 1, [&](Int i) {
    return weights[i] * fma(select(i < system_.shifted_rows, shift, 0), direction[i], -product[i]);
  });
  for_(int32(j.builder(), 0), j + 1, [&](Int k) {
    const Vec earlier = cycle.vector(cycle.basis, k);
    const Real share = dot(next, earlier);
    cycle.triangle.set(Cycle::place(k, j), share);
    cycle.set(cycle.basis, j + 1, [&](Int i) { return fma(-share, earlier[i], next[i]); });
  });
  const Real length = sqrt(dot(next, next)), per_length = reciprocal(length);
  cycle.set(cycle.basis, j + 1, [&](Int i) { return per_length * next[i]; });
  cycle.rotate(j, length);
}

std::vector<Vec> Gmres::solve_parts(const std::vector<Vec>& right_side) const {
  const Vec &side = right_side.front(), weights = weights_.get();
  Builder& builder = side.builder();
  const Int zero = int32(builder, 0);
  const Cycle cycle(builder, side.type(), side.size());
  const Vec weighted = side.map([&](Int i) { return side[i] * weights[i]; });
  const Real norm = sqrt(dot(weighted, weighted)), per_norm = reciprocal(norm);
  const Real goal = max(tolerance_ * std::sqrt(side.size()), reduction_ * norm);
  cycle.set(cycle.basis, zero, [&](Int i) { return per_norm * weighted[i]; });
  cycle.side.set(zero, norm);

  const VecVar x(side.map([&](Int) { return real_like(norm, 0); }));
  Var<Real> residual(norm);
  Var<Bool> goes_on(norm > 0);  // one iteration at least, so that a small solution is not just 0
  for_(builder, most_cycles, [&](Int) {
    if_(goes_on, [&] {
      Var<Int> used(zero);
      for_(builder, cycle_length, [&](Int j) {
        if_(goes_on, [&] {
          extend(cycle, j);
          used = j + 1;
          residual = abs(cycle.side[j + 1]);
          goes_on = residual > goal;
        });
      });
      cycle.add_to(x, used);
      if_(goes_on, [&] { cycle.start_from_residual(); });
    });
  });
  const Bool has_converged = residual <= goal && is_finite(norm);
  return {side.map([&](Int i) { return select(has_converged, x.elements()[i], NAN); })};
}

}  // namespace odec::numerics
