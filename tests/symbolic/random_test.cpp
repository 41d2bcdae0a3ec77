// The symbolic passes against finite differences and direct evaluation, on seeded random expressions.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "compiler/symbolic/bounds.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/print.h"
#include "compiler/symbolic/series.h"
#include "compiler/symbolic/simplify.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

class RandomExpressions : public testing::Test {
 protected:
  static constexpr int trials = 1500;

  double uniform(double low, double high) { return std::uniform_real_distribution(low, high)(random_); }

  // Subexpressions are used again now and then, as in real models.
  Expr grow(int depth) {
    if (depth == 0) return pick({x, y, x, y, p, graph.constant(std::round(uniform(-12, 12)) / 4)});
    if (!recent_.empty() && uniform(0, 1) < 0.15) return pick(recent_);
    const Expr a = grow(depth - 1), b = grow(depth - 1);
    const OpInfo& op = all_ops()[random_() % all_ops().size()];
    if (op.kind == OpKind::function && uniform(0, 1) < 0.7)
      return recent_.emplace_back(op.arity == 1 ? apply(op.op, a) : apply(op.op, a, b));
    const Expr exponent = graph.constant(std::round(uniform(-6, 8)) / 2);
    return recent_.emplace_back(
        pick({a + b, a - b, a * b, a * b, a / b, -a, apply(Op::power, a, exponent), apply(Op::power, a, b),
              apply(Op::select, apply(Op::less, a, y), a, b)}));
  }

  // Calls `check` with expressions that are tame at a random point, which it leaves in `point`.
  void for_many(const std::function<void(Expr)>& check) {
    for (int done = 0; done < trials && !HasFailure();) {
      recent_.clear();
      const Expr e = grow(3);
      point = {{x, uniform(-2, 2)}, {y, uniform(-2, 2)}, {p, uniform(0.1, 2)}};
      if (!dependents(std::array{e}, {x, y}).contains(e) || !is_tame(e)) continue;
      SCOPED_TRACE(print(std::array{e}, std::array{std::string("e")}) +
                   testing::PrintToString(std::array{point[x], point[y], point[p]}));
      check(e);
      ++done;
    }
  }

  double at(Expr e, double dx = 0, double dy = 0) const {
    ExprMap<double> moved = point;
    moved[x] += dx;
    moved[y] += dy;
    return evaluate(e, moved);
  }

  Graph graph;
  const Expr x = graph.symbol("x"), y = graph.symbol("y"), p = graph.symbol("p");
  ExprMap<double> point;

 private:
  Expr pick(const std::vector<Expr>& choices) { return choices[random_() % choices.size()]; }

  // Every part is of ordinary size, and is smooth around the point.
  bool is_tame(Expr e) const {
    constexpr double h = 1e-3;
    return std::ranges::all_of(post_order(std::array{e}), [&](Expr node) {
      const double value = at(node),
                   bend = std::abs(at(node, h) + at(node, -h) + at(node, 0, h) + at(node, 0, -h) - 4 * value);
      const bool is_degenerate =
          !node.constant() && info(node.op()).partial && (value == 0 || std::abs(value) == 1);
      return std::abs(value) < 100 && bend < 300 * h * h && !is_degenerate;
    });
  }

  std::mt19937 random_{7};  // NOLINT(bugprone-random-generator-seed)
  std::vector<Expr> recent_;
};

TEST_F(RandomExpressions, DerivativesMatchFiniteDifferences) {
  for_many([&](Expr e) {
    constexpr double h = 1e-6;
    std::array<double, 2> gradient{};
    for (const MatrixEntry& entry : jacobian(std::array{e}, std::array{x, y}))
      gradient[entry.column] = at(entry.value);
    const double allowed = 1e-6 * (1 + std::hypot(gradient[0], gradient[1]));
    EXPECT_NEAR(gradient[0], (at(e, h) - at(e, -h)) / (2 * h), allowed);
    EXPECT_NEAR(gradient[1], (at(e, 0, h) - at(e, 0, -h)) / (2 * h), allowed);
    EXPECT_NEAR(at(differentiate(e, {{x, p}, {y, graph.constant(-2)}})),
                point[p] * gradient[0] - 2 * gradient[1], allowed);
  });
}

// Along x = x0 + s + s^2/2, y = y0 - s/2, whose rates are 1 + s and -1/2.
TEST_F(RandomExpressions, SeriesMatchRepeatedDerivatives) {
  const Expr s = graph.symbol("s");
  const std::array<std::array<double, 2>, 4> path{{{1, -0.5}, {0.5, 0}, {0, 0}, {0, 0}}};
  for_many([&](Expr e) {
    point[s] = 0;
    Series series(std::array{e}, std::array{x, y});
    Expr expected = e;
    for (size_t k = 0; k < path.size(); ++k) {
      expected = differentiate(expected, {{x, 1 + s}, {y, graph.constant(-0.5)}, {s, graph.constant(1)}}) /
                 double(k + 1);
      const Expr coefficient =
          series.extend(std::array{graph.constant(path[k][0]), graph.constant(path[k][1])})[0];
      EXPECT_NEAR(at(coefficient), at(expected), 1e-6 * (1 + std::abs(at(expected)))) << "at order " << k + 1;
    }
  });
}

TEST_F(RandomExpressions, BoundsHoldEveryValue) {
  for_many([&](Expr e) {
    const double radius = std::pow(10, uniform(-3, 0.5));
    const Bounds bounds =
        enclose(std::array{e}, {{x, {x - radius, x + radius}}, {y, {y - radius, y + radius}}})[0];
    const double low = at(bounds.low), high = at(bounds.high);
    for (int sample = 0; sample < 10; ++sample) {
      const double dx = uniform(-radius, radius), dy = uniform(-radius, radius), value = at(e, dx, dy);
      if (!std::ranges::all_of(post_order(std::array{e}),
                               [&](Expr node) { return std::isfinite(at(node, dx, dy)); }))
        continue;
      const double rounding = 1e-12 * (1 + std::abs(value));
      EXPECT_FALSE(value < low - rounding || value > high + rounding)
          << value << " is outside " << low << " to " << high << " for radius " << radius;
    }
  });
}

TEST_F(RandomExpressions, SimplifyingChangesOnlyTheRounding) {
  for_many([&](Expr e) {
    const std::vector roots{e, differentiate(e, x), differentiate(e, y)};
    const std::vector<Expr> simpler = simplify(roots, dependents(roots, {x, y}), y);
    for (size_t i = 0; i < roots.size(); ++i)
      EXPECT_NEAR(at(simpler[i]), at(roots[i]), 1e-9 * (1 + std::abs(at(roots[i]))));
  });
}

}  // namespace
}  // namespace odec::symbolic
