// mean, std, rms and integral, by adaptive Gauss-Kronrod quadrature on the dense output. A subinterval
// is halved until the rules of 3 and of 7 points agree.
#include <cmath>

#include "compiler/integrate/observers/accumulator.h"
#include "compiler/integrate/observers/moments.h"
#include "compiler/integrate/step_function.h"
#include "compiler/numerics/subdivide.h"
#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/traverse.h"

namespace odec::integrate {
namespace {

// The 7-point Kronrod rule and the 3-point Gauss rule within it, on [0, 1], with the middle first.
constexpr std::array offsets{0.0,
                             -0.48024563435401014,
                             -0.3872983346207417,
                             -0.21712187467340128,
                             0.21712187467340128,
                             0.3872983346207417,
                             0.48024563435401014};
constexpr std::array kronrod{0.22545826932923707, 0.052328113013233633, 0.13424404493416672,
                             0.20069870738798111, 0.20069870738798111,  0.13424404493416672,
                             0.052328113013233633};
constexpr std::array gauss{4.0 / 9, 0.0, 5.0 / 18, 0.0, 0.0, 5.0 / 18, 0.0};
// For each step: enough to close in on a few kinks, or on the two flanks of a few spikes.
constexpr int most_quadrature_bisections = 256;
// The difference of the rules is the error of the worse, and so may be rtol to this power. Only at a kink is
// that of the better as large.
constexpr double order_ratio = 0.7;
// A kink's error is about a hundredth of its cell's squared width.
constexpr double squared_widths_per_error = 100;
// Beside what has been seen, the far tail of a pulse needs no care: a cell's variation counts as at least
// this share of the widest. On top of that, each cell may have a share of rtol times its value.
constexpr double least_spread = 0.01, cell_share_of_rtol = 0.1;

bool is_linear_mean(const derive::Problem& problem, const derive::Summary& summary) {
  const bool needs_spread =
      summary.kind == model::SummaryKind::std || summary.kind == model::SummaryKind::rms;
  return !needs_spread && symbolic::Facts(problem.moving_symbols()).degree(summary.subject) <= 1;
}

// What changes sign at the subject's kinks, or at the jumps that they leave in its derivative.
std::vector<Expr> kink_arguments(Expr subject) {
  ExprSet arguments;
  for (const Expr e : post_order(std::span(&subject, 1))) {
    if (e.op() == Op::abs || e.op() == Op::sign) arguments.insert(e[0]);
    if (e.op() == Op::min || e.op() == Op::max || e.op() == Op::less_equal) arguments.insert(e[0] - e[1]);
  }
  return arguments.values();
}

class Average final : public Accumulator {
 public:
  Average(Run& run, const derive::Summary& summary)
      : run_(run),
        kind_(summary.kind),
        is_linear_(is_linear_mean(run.problem, summary)),
        subject_(run, {summary.subject}, 0, offsets.size() + 1),
        kinks_(run, kink_arguments(summary.subject), 1),
        rtol_(max(run.to_working(run.arguments[&SolveArguments::rtol]), 4 * epsilon(run.config.real))),
        allowance_(run.to_working(estimate_exp2(estimate_log2(rtol_) * order_ratio))),
        moments_(run),
        widest_(run.number(0)),
        last_(run.number(0)) {
    if (summary.gain_at_jump) gain_.emplace(run.formula(std::array{summary.gain_at_jump}, 2));
  }

  void start_run() override { widest_ = 0; }
  void clear() override {
    moments_.clear();
    last_ = NAN;
  }

  void accumulate(const Segment& segment) override {
    const DenseOutput dense = subject_.restrict(segment.dense);
    if (is_linear_) return accumulate_exactly(dense, segment);
    subdivide(segment.from, segment.to, subject_.radians(dense), most_quadrature_bisections,
              [&](const Subinterval& piece) {
                return accumulate_piece(dense, piece, may_hide_kink(segment.dense, piece));
              });
  }

  void accumulate_last(const DenseOutput& point) override {
    last_ = subject_.at(subject_.restrict(point), run_.number(0))[0];
  }

  void note_jump(Side side) override {
    if (gain_) moments_.add_impulse((side == Side::before ? 1 : -1) * (*gain_)(run_.t(), run_.y.get())[0]);
  }

  // Over no time at all, the averages take their limits.
  Vec results() const override {
    using enum model::SummaryKind;
    const Real limit = kind_ == mean ? last_.get() : kind_ == rms ? abs(last_) : 0 * last_;
    return one_result(select(moments_.weight() > 0, moments_.result(kind_), limit));
  }

 private:
  // The mean of a linear function is its value at the mean time and state.
  void accumulate_exactly(const DenseOutput& dense, const Segment& segment) {
    const Real weight = (segment.to - segment.from) * dense.length;
    const DenseOutput mean = DenseOutput::point(dense.time_at(0.5 * (segment.from + segment.to)),
                                                dense.mean(segment.from, segment.to));
    moments_.add(weight, weight * subject_.at(mean, run_.number(0))[0], run_.number(0));
  }

  // The two rules can agree across a kink, above all on one that lies beyond their outer nodes. Its error
  // falls as the square of the width, and that of a derivative's jump as the width.
  Bool may_hide_kink(const DenseOutput& dense, const Subinterval& piece) const {
    const Vec bounds = kinks_.over(kinks_.restrict(dense).part(piece.from, piece.to));
    const size_t count = bounds.size() / 2;
    const Real width = piece.to - piece.from;
    return (gain_ ? width : width * width) > squared_widths_per_error * rtol_ &&
           !all_of(bounds.slice(0, count), [&](Int i) { return bounds[i] >= 0 || bounds[i + count] <= 0; });
  }

  SubintervalVerdict accumulate_piece(const DenseOutput& dense, const Subinterval& piece, Bool is_suspect) {
    const Real width = piece.to - piece.from, middle = fma(0.5, width, piece.from),
               centre = subject_.at(dense, middle)[0];
    Real shift = run_.number(0), squares = shift, difference = shift, spread = shift;
    for (size_t i = 1; i < offsets.size(); ++i) {
      const Real deviation = subject_.at(dense, fma(offsets[i], width, middle))[0] - centre;
      shift = fma(kronrod[i], deviation, shift);
      squares = fma(kronrod[i] * deviation, deviation, squares);
      difference = fma(kronrod[i] - gauss[i], deviation, difference);
      spread = fma(kronrod[i], abs(deviation), spread);
    }
    widest_ = max(widest_, spread);
    const Bool is_resolved =
        !is_suspect && !(abs(difference) > fma(allowance_, max(spread, least_spread * widest_),
                                               cell_share_of_rtol * rtol_ * abs(centre)));
    const Real weight = width * dense.length;
    if_((is_resolved || piece.is_final) && weight > 0,
        [&] { moments_.add(weight, weight * (centre + shift), weight * fma(-shift, shift, squares)); });
    return {is_resolved, boolean(run_.builder, false)};
  }

  Run& run_;
  model::SummaryKind kind_;
  bool is_linear_;
  StepFunction subject_;
  StepEnclosure kinks_;
  Real rtol_;
  Real allowance_;
  Moments moments_;
  Var<Real> widest_;  // variation within a subinterval
  Var<Real> last_;
  std::optional<Formula> gain_;
};

}  // namespace

std::unique_ptr<Accumulator> make_average(Run& run, const derive::Summary& summary) {
  return std::make_unique<Average>(run, summary);
}

}  // namespace odec::integrate
