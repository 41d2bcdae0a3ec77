#include "compiler/integrate/events/lyapunov_renormaliser.h"

namespace odec::integrate {
namespace {

// A tangent that grows keeps its accuracy, whereas one that shrinks falls towards its atol. So its length is
// kept between 1/16 and 4096. The error control sees only the whole tangent, so its orthogonal part is also
// kept above 1/16 of that.
constexpr double least_square = 0x1p-8, greatest_square = 0x1p24;

size_t first_variable(const derive::Problem& problem) { return problem.index_of(problem.lyapunov.first); }

// The tangents without their parts along the earlier ones, by the modified Gram-Schmidt process.
class OrthogonalParts {
 public:
  OrthogonalParts(const Run& run, const Vec& y)
      : run_(run),
        size_(run.problem.lyapunov.size),
        count_(run.problem.lyapunov.offsets.size()),
        parts_(y.slice(first_variable(run.problem), count_ * size_)),
        squares_(run.builder, run.config.real, count_),
        is_skewed_(boolean(run.builder, false)) {
    for_tangents_before(run.integer(count_), [&](Int j) {
      const Real whole = dot(j, j);
      for_tangents_before(j, [&](Int earlier) {
        const Real square = squares_.elements()[earlier],
                   share = select(square > 0, dot(earlier, j) / square, 0);
        each(run.builder, size_,
             [&](Int i) { parts_.elements().set(j * size_ + i, fma(-share, at(earlier, i), at(j, i))); });
      });
      const Real square = j.constant() == 0 ? whole : dot(j, j);
      squares_.elements().set(j, square);
      if (count_ > 1) is_skewed_ = is_skewed_ || (square > 0 && square < least_square * whole);
    });
  }

  Vec squares() const { return squares_.get(); }  // of their lengths
  Bool is_skewed() const { return is_skewed_; }

  // A reset can leave nothing of a tangent. It stays 0, and its exponent is not finite.
  void store_normalised() const {
    for_tangents_before(run_.integer(count_), [&](Int j) {
      const Real square = squares_.elements()[j], scale = select(square > 0, 1 / sqrt(square), 0);
      each(run_.builder, size_, [&](Int i) {
        run_.y.elements().set(j * size_ + i + first_variable(run_.problem), scale * at(j, i));
      });
    });
  }

 private:
  void for_tangents_before(Int end, const std::function<void(Int)>& visit) const {
    if (count_ > 1 && run_.builder.layout().is_rolled(count_ * size_))
      return for_(run_.integer(0), end, visit);
    for (int j = 0; j < *end.constant(); ++j) visit(run_.integer(j));
  }

  Real at(Int tangent, Int i) const { return parts_.elements()[tangent * size_ + i]; }

  Real dot(Int a, Int b) const {
    return reduce(Op::add, size_, run_.number(0),
                  [&](Real sum, Int i) { return fma(at(a, i), at(b, i), sum); });
  }

  const Run& run_;
  size_t size_;
  size_t count_;
  VecVar parts_;
  VecVar squares_;
  Var<Bool> is_skewed_;
};

Bool is_in_range(Real square) { return !((square < least_square && square > 0) || square > greatest_square); }

Real logarithm_of_length(Real square) { return to_f64(0.5 * math(Op::log, square)); }

}  // namespace

LyapunovRenormaliser::LyapunovRenormaliser(Run& run)
    : run_(run),
      decay_and_offsets_(run.discrete(Discrete::lyapunov)),
      left_at_(run.time(0)),
      square_on_leaving_(run.number(0)) {}

void LyapunovRenormaliser::start() {
  decay_and_offsets_.fill(run_.time(0));
  leave();
}

Bool LyapunovRenormaliser::is_out_of_range() const {
  const OrthogonalParts parts(run_, run_.y.get());
  const Vec squares = parts.squares();
  return parts.is_skewed() || !all_of(squares, [&](Int j) { return is_in_range(squares[j]); });
}

void LyapunovRenormaliser::enter() {
  const OrthogonalParts parts(run_, run_.y.get());
  const Vec squares = parts.squares();
  const LocalArray<Real>& stored = decay_and_offsets_.elements();
  const Real old_decay = stored[0];
  const Real growth = logarithm_of_length(squares[0] / square_on_leaving_) / (run_.t() - left_at_);
  const Real decay =
      select(!is_in_range(squares[0]) && is_finite(growth), max(old_decay - growth, 0), old_decay);
  each(run_.builder, squares.size(), [&](Int j) {
    stored.set(j + 1, stored[j + 1] + logarithm_of_length(squares[j]) + (decay - old_decay) * run_.t());
  });
  stored.set(0, decay);
  parts.store_normalised();
}

void LyapunovRenormaliser::leave() {
  const Vec first = run_.y.get().slice(first_variable(run_.problem), run_.problem.lyapunov.size);
  left_at_ = run_.t();
  square_on_leaving_ = dot(first, first);
}

Vec logarithms_of_growth(const Run& run, Real time, const Vec& y) {
  const Vec squares = OrthogonalParts(run, y).squares();
  const LocalArray<Real>& stored = run.discrete(Discrete::lyapunov).elements();
  return generate(run.builder, Type::f64, squares.size(), [&](Int j) {
    return logarithm_of_length(squares[j]) + fma(-stored[0], time, stored[j + 1]);
  });
}

}  // namespace odec::integrate
