#include "tests/oracle/enclosure.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "compiler/support/errors.h"

namespace odec::oracle {
namespace {

using Real = long double;

// Enough to leave 250 of them in exp(u) - 1 at u = 1e-308.
constexpr mpfr_prec_t bits = 1280;
// Beyond the range of long double, but not so far that the sine of a huge number takes long.
constexpr mpfr_exp_t largest_exponent = 20'000;
// Of each operation, in units in the last place. CUDA's and SLEEF's functions are good to about this many.
constexpr Real ulps = 4;

class Mpfr {
 public:
  Mpfr() { mpfr_init2(&value_, bits); }
  Mpfr(const Mpfr&) = delete;
  Mpfr& operator=(const Mpfr&) = delete;
  ~Mpfr() { mpfr_clear(&value_); }

  mpfr_ptr get() { return &value_; }

 private:
  __mpfr_struct value_;
};

// Where a function that is monotonic on each side of 0 has its extremes.
std::vector<Real> corners(const Enclosure& x) {
  if (x.low > 0 || x.high < 0) return {x.low, x.high};
  return {x.low, -0.0L, 0.0L, x.high};
}

Enclosure as_point(const Enclosure& x) { return {x.value, x.value, x.value, true}; }

Enclosure over_corners(const Primitive& function, const Enclosure& a, const Enclosure& b) {
  if (!a.is_bounded() || !b.is_bounded()) return {};
  Enclosure hull{.low = HUGE_VALL, .high = -HUGE_VALL};
  for (const Real x : corners(a))
    for (const Real y : corners(b)) {
      const Real result = function.hardware.in_long_double(x, y);
      if (std::isnan(result)) return {};
      hull.low = std::min(hull.low, result);
      hull.high = std::max(hull.high, result);
    }
  return hull;
}

// Of the exact function, over the operands' intervals.
Enclosure range_of(const Primitive& function, const Enclosure& a, const Enclosure& b) {
  if (function.behaviour == Behaviour::step && a.is_exact && b.is_exact)
    return over_corners(function, as_point(a), as_point(b));
  if (function.behaviour == Behaviour::power) {
    // At a pole of a root, IEEE 754's pow and rSqrt differ on the sign.
    if (a.low <= 0 && b.low < 0 && b.value != std::floor(b.value)) return {};
    // A negative base has a power only at whole exponents.
    if (b.is_exact) return over_corners(function, a, as_point(b));
    if (a.low < 0) return {};
  }
  Enclosure range = over_corners(function, a, b);
  // So that a remainder, like a wave, has no bounds once its phase is lost.
  if (function.behaviour == Behaviour::step && range.high - range.low > 1) return {};
  const bool may_turn =
      function.behaviour == Behaviour::wave || (function.behaviour == Behaviour::gamma && a.low < 2);
  if (!may_turn || !range.is_bounded()) return range;
  const Real width = a.high - a.low;
  if (function.behaviour == Behaviour::gamma && (width > 0.01 || (a.low <= 0 && std::ceil(a.low) <= a.high)))
    return {};
  if (width > 1) return {};
  // An extreme between the ends is beyond them by at most f'' width²/8.
  const Real bulge = width * width * std::max({1.0L, -range.low, range.high}) * (a.low < 0 ? 4 : 1);
  return {.low = range.low - bulge, .high = range.high + bulge};
}

class Evaluator {
 public:
  Evaluator(const Point& point, const Precision& precision) : point_(point), precision_(precision) {
    mpfr_set_emax(largest_exponent);
    mpfr_set_emin(-largest_exponent);
  }

  std::vector<Enclosure> run(const std::vector<Operation>& operations) && {
    for (const Operation& operation : operations) {
      values_.emplace_back();
      const Enclosure& result = results_.emplace_back(evaluate(operation));
      // The two ways share no arithmetic, so each checks the other.
      if (std::isfinite(result.value) && !result.admits(result.value))
        internal_error(fmt::format("the oracle's {} gives {}, outside its bounds {} and {}",
                                   operation.function ? operation.function->name : "value", result.value,
                                   result.low, result.high));
    }
    return std::move(results_);
  }

 private:
  mpfr_ptr newest() { return values_.back().get(); }

  Enclosure evaluate(const Operation& operation) {
    const auto [a, b, c] = operation.operands;
    switch (operation.kind) {
      case Operation::Kind::number: return number(*operation.constant);
      case Operation::Kind::variable:
        return point_.contains(operation.name) ? number(point_.at(operation.name)) : copy(a);
      case Operation::Kind::select: return select(results_[a], b, c);
      default: return call(*operation.function, a, b == no_node ? a : b);
    }
  }

  Enclosure number(double value) {
    mpfr_set_d(newest(), value, MPFR_RNDN);
    return rounded({value, value, value, precision_.round(value) == value}, ulps);
  }

  Enclosure copy(Node node) {
    mpfr_set(newest(), values_[node].get(), MPFR_RNDN);
    return results_[node];
  }

  Enclosure select(const Enclosure& holds, Node then, Node otherwise) {
    const Enclosure taken = copy(holds.value != 0 ? then : otherwise);
    if (holds.is_exact) return taken;
    const Enclosure &a = results_[then], &b = results_[otherwise];
    if (!holds.is_bounded() || !a.is_bounded() || !b.is_bounded()) return {taken.value};
    return {taken.value, std::min(a.low, b.low), std::max(a.high, b.high)};
  }

  Enclosure call(const Primitive& function, Node a, Node b) {
    function.in_mpfr(newest(), values_[a].get(), values_[b].get());
    Enclosure result = range_of(function, results_[a], results_[b]);
    result.value = mpfr_get_ld(newest(), MPFR_RNDN);
    const bool is_representable = mpfr_cmp_d(newest(), precision_.round(result.value)) == 0;
    const bool has_exact_operands = results_[a].is_exact && results_[b].is_exact;
    // Within a factor of 4 of overflow, SLEEF's sinh and cosh overflow, and so does the reciprocal of a
    // subnormal power.
    if (function.name == "sinh" || function.name == "cosh" ||
        (function.behaviour == Behaviour::power && results_[b].value < 0)) {
      if (result.high > precision_.largest / 4) result.high = HUGE_VALL;
      if (result.low < -precision_.largest / 4) result.low = -HUGE_VALL;
    }
    switch (function.behaviour) {
      case Behaviour::step:
        result.is_exact = result.low == result.high && is_representable;
        return rounded(result, ulps);
      case Behaviour::exact: result.is_exact = has_exact_operands && result.is_bounded(); return result;
      case Behaviour::arithmetic:
        result.is_exact = has_exact_operands && is_representable && std::isfinite(result.value);
        return rounded(result, ulps);
      case Behaviour::power:
        // As exp(b log a), in which the rounding of the product counts.
        return rounded(
            result,
            ulps * (1 + (std::isnormal(result.value) ? std::abs(std::log(std::abs(result.value))) : 0)));
      default: return rounded(result, ulps);
    }
  }

  Enclosure rounded(Enclosure x, Real units) {
    if (!x.is_bounded() || (x.low == 0 && x.high == 0 && mpfr_zero_p(newest()))) return x;
    const Real error = units * precision_.epsilon;
    const auto upwards = [&](Real bound) {
      bound *= bound > 0 ? 1 + error : 1 - error;
      if (std::abs(bound) < precision_.smallest) return std::signbit(bound) ? 0 : precision_.smallest;
      return bound > precision_.largest ? HUGE_VALL : bound;
    };
    x.low = -upwards(-x.low);
    x.high = upwards(x.high);
    // What has overflowed in long double too is only known to be past the working precision.
    x.low = std::min(x.low, precision_.largest);
    x.high = std::max(x.high, -precision_.largest);
    return std::isinf(x.low) && std::isinf(x.high) ? Enclosure{x.value} : x;
  }

  const Point& point_;
  const Precision& precision_;
  std::deque<Mpfr> values_;
  std::vector<Enclosure> results_;
};

}  // namespace

std::vector<Enclosure> enclose(const WrittenModel& model, const Point& point, const Precision& precision) {
  return Evaluator(point, precision).run(model.operations());
}

}  // namespace odec::oracle
