#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/integrate/method.h"
#include "tests/support/solving.h"

namespace odec::integrate {
namespace {

// A rooted tree, as a Runge-Kutta tableau sees it (Butcher, Numerical Methods for ODEs, section 31).
struct Tree {
  int order;
  double density;
  Weights stages;     // its elementary weight in each stage
  size_t last_child;  // children are added in order, so that each tree is made once
};

double dot(const Weights& row, const Weights& values) {
  return std::inner_product(row.begin(), row.end(), values.begin(), 0.0);
}

std::vector<Tree> trees_up_to(int order, const Matrix& a) {
  std::vector<Tree> trees{{1, 1, Weights(a.size(), 1), 0}};
  for (int size = 2; size <= order; ++size) {
    const size_t smaller = trees.size();
    for (size_t stem = 0; stem < smaller; ++stem) {
      for (size_t child = trees[stem].last_child; child < smaller; ++child) {
        if (trees[stem].order + trees[child].order != size) continue;
        Tree tree{size, trees[stem].density / trees[stem].order * size * trees[child].density,
                  trees[stem].stages, child};
        for (size_t i = 0; i < a.size(); ++i) tree.stages[i] *= dot(a[i], trees[child].stages);
        trees.push_back(tree);
      }
    }
  }
  return trees;
}

// An explicit method goes on with the slope at the step's end, and with its interpolant's own stages.
Matrix all_stages(const Method& method) {
  Matrix a = method.a;
  if (method.family != Family::explicit_rk) return a;
  a.push_back(method.b);
  a.append_range(method.dense.a);
  return a;
}

std::vector<std::string> methods_where(bool (*is_wanted)(const Method&)) {
  std::vector<std::string> names = method_names();
  std::erase_if(names, [&](const std::string& name) { return !is_wanted(find_method(name)); });
  return names;
}

TEST(Trees, AreAsManyAsCayleyCounted) {
  EXPECT_EQ(trees_up_to(9, {{0}}).size(), 1 + 1 + 2 + 4 + 9 + 20 + 48 + 115 + 286);
}

using Tableau = testing::TestWithParam<std::string>;

TEST_P(Tableau, MeetsItsOrderConditions) {
  constexpr double rounding = 1e-11;
  const Method method = find_method(GetParam());
  for (size_t i = 0; i < method.c.size(); ++i)
    EXPECT_NEAR(std::reduce(method.a[i].begin(), method.a[i].end()), method.c[i], rounding);

  double next_defect = 0, next_estimate = 0;
  for (const Tree& tree : trees_up_to(method.order + 1, all_stages(method))) {
    const double defect = std::abs(dot(method.b, tree.stages) - 1 / tree.density);
    next_defect = std::max(next_defect, defect);
    EXPECT_TRUE(tree.order > method.order || defect < rounding) << "at order " << tree.order;
    // A collocation method's estimate and interpolant are in terms of the stages' values.
    if (method.family == Family::collocation) continue;
    const double estimate =
        std::abs(dot(method.coarse_error.empty() ? method.error : Weights{}, tree.stages));
    EXPECT_TRUE(tree.order > method.error_order || estimate < rounding) << "at order " << tree.order;
    if (tree.order == method.error_order + 1) next_estimate = std::max(next_estimate, estimate);
    for (size_t power = 1; tree.order <= method.dense.order && power <= method.dense.weights.size(); ++power)
      EXPECT_NEAR(dot(method.dense.weights[power - 1], tree.stages),
                  int(power) == tree.order ? 1 / tree.density : 0, 1e-9);
  }
  EXPECT_GT(next_defect, 1e-8) << "the stated order is too low";
  const bool has_plain_estimate =
      method.is_adaptive() && method.family != Family::collocation && method.coarse_error.empty();
  EXPECT_EQ(next_estimate > 1e-8, has_plain_estimate);
}

INSTANTIATE_TEST_SUITE_P(, Tableau, testing::ValuesIn(methods_where([](const Method& method) {
                           return !method.b.empty() && method.family != Family::rosenbrock;
                         })),
                         [](const auto& test) { return test.param; });

class Order : public test::OnEachDevice {
 protected:
  // One step of length h errs as h^(order + 1), at its end and by its interpolant.
  void measure(const std::string& name) const {
    SCOPED_TRACE(name);
    constexpr double start = 0.3, theta = 0.37;
    const Method method = find_method(name);
    const auto errors = [&](double h) {
      const Result result = solve(
          "state x = exp(sin(t)), y = cos(t)\nx' = x*y\ny' = -(log(x) + sin(t))/2",
          fmt::format("--method {} --fixed --rtol 1e-14 --start {} --dt {} --duration {} --save-at {},{}",
                      name, start, h, h, start + theta * h, start + h));
      const auto error = [&](int row, double t) {
        return std::hypot(result.series_value("x", row) - std::exp(std::sin(t)),
                          result.series_value("y", row) - std::cos(t));
      };
      return std::pair(error(1, start + h), error(0, start + theta * h));
    };
    const double h = std::pow(1e-5, 1.0 / (method.order + 1)) * (method.order > 7 ? 1.5 : 1);
    const auto coarse = errors(h), fine = errors(h / 2);
    EXPECT_GT(std::log2(coarse.first / fine.first) - 1, method.order - 0.4);
    EXPECT_GT(std::log2(coarse.second / fine.second) - 1, method.dense.order - 0.4);
  }

  void measure(Family family) const {
    for (const std::string& name : method_names())
      if (find_method(name).family == family) measure(name);
  }

  // Over four delays from a jump at the start, so that the dense output is read and the discontinuities
  // count. The steps fit the delay only every other time, so they also read between the stages of earlier
  // ones.
  void measure_with_delay(const std::string& name) const {
    SCOPED_TRACE(name);
    const auto exact = [](double t) {  // by the method of steps
      double sum = 0;
      for (int k = 0; k <= t; ++k) sum += std::pow(-2 * (t - k), k) * std::exp(k - t) / std::tgamma(k + 1);
      return sum;
    };
    const Method method = find_method(name);
    const auto error = [&](double steps_per_delay) {
      constexpr int rows = 301;
      const Result result =
          solve("state x = 1\nhistory x = 0\nx' = -x - 2*x(t - 1)",
                fmt::format("--method {} --fixed --rtol 1e-14 --dt {} --duration 4 --save-every {}", name,
                            1 / steps_per_delay, 4.0 / rows));
      double worst = 0;
      for (int row = 0; row <= rows; ++row)
        worst = std::max(worst, std::abs(result.series_value("x", row) - exact(4.0 * row / rows)));
      return worst;
    };
    const int order = method.dense.order > 0 ? std::min(method.order, method.dense.order + 1) : method.order;
    const double coarse = order > 6 ? 3.5 : 10.5, fine = 3 * coarse;
    EXPECT_GT(std::log(error(coarse) / error(fine)) / std::log(fine / coarse), order - 0.4);
  }

  // Of geometric Brownian motion, against the exact solution on the same path: the mean size of the error,
  // and the size of its mean.
  std::pair<double, double> noise_orders(const std::string& method, double drift) const {
    constexpr int runs = 2000;
    const auto errors = [&](double dt) {
      const Result result = solve(
          "param a = 0\nnoise W\nstate x = 1, w = 0\nx' = a*x + 0.5*x*W\nw' = W\nmiss = x - exp((a - "
          "0.125)*t + 0.5*w)",
          fmt::format("--duration 1 --save miss --set a={} --method {} --dt {} --runs {}", drift, method, dt,
                      runs));
      double strong = 0, weak = 0;
      for (int run = 0; run < runs; ++run) {
        strong += std::abs(result.final_value("miss", run));
        weak += result.final_value("miss", run);
      }
      return std::pair(strong, std::abs(weak));
    };
    const auto coarse = errors(1.0 / 16), fine = errors(1.0 / 64);
    return {std::log2(coarse.first / fine.first) / 2, std::log2(coarse.second / fine.second) / 2};
  }
};
ODEC_ON_EACH_DEVICE(Order);

TEST_P(Order, OfExplicitMethods) { measure(Family::explicit_rk); }
TEST_P(Order, OfRosenbrockMethods) { measure(Family::rosenbrock); }
TEST_P(Order, OfDiagonallyImplicitMethods) { measure(Family::dirk); }
TEST_P(Order, OfCollocationMethods) { measure(Family::collocation); }
TEST_P(Order, OfRushLarsen) { measure(Family::rush_larsen); }

TEST_P(Order, OfTaylorSeries) {
  for (const char* name : {"taylor3", "taylor6", "taylor10"}) measure(name);
}

TEST_P(Order, WithADelay) {
  // The code that is particular to a device is the same for all methods of a family.
  const std::vector<std::string> on_gpu{"tsit5", "rodas5p", "kvaerno3", "radau5"};
  const auto all =
      methods_where([](const Method& method) { return method.order > 0 && !method.is_stochastic(); });
  for (const std::string& name : GetParam() == "cpu" ? all : on_gpu) measure_with_delay(name);
  measure_with_delay("taylor5");
}

// Without a drift the strong error shows alone; with a large one the weak error stands out from the noise.
TEST_P(Order, OfMethodsForNoise) {
  EXPECT_NEAR(noise_orders("euler_maruyama", 0).first, 0.5, 0.1);
  EXPECT_NEAR(noise_orders("euler_maruyama", 2).second, 1, 0.15);
  for (const char* method : {"wagner_platen", "sriw1"}) {
    EXPECT_NEAR(noise_orders(method, 0).first, 1.5, 0.15) << method;
    EXPECT_NEAR(noise_orders(method, 2).second, 2, 0.2) << method;
  }
}

}  // namespace
}  // namespace odec::integrate
