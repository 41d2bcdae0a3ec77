#include <cmath>
#include <complex>
#include <random>

#include "compiler/numerics/compensated_sum.h"
#include "compiler/numerics/dense_output.h"
#include "compiler/numerics/linear/sparse_lu.h"
#include "compiler/numerics/newton.h"
#include "compiler/numerics/refine_root.h"
#include "compiler/numerics/subdivide.h"
#include "tests/kernel/running.h"

namespace odec::numerics {
namespace {

using symbolic::MatrixEntry;
using Type = kernel::Type;
using Inputs = std::vector<Real>;

class Numerics : public OnEachTarget {
 protected:
  Rows random_rows(size_t count, size_t width) {
    Rows rows(count, std::vector<double>(width));
    for (std::vector<double>& row : rows)
      for (double& value : row) value = std::uniform_real_distribution(-1.0, 1.0)(random_);
    return rows;
  }

  // A band with a few entries far from it, and a last row that nothing else reads.
  std::vector<MatrixEntry> sparse_matrix(size_t size) {
    std::vector<MatrixEntry> entries;
    for (size_t row = 0; row < size; ++row)
      for (size_t column = 0; column + 1 < size; ++column)
        if ((row + 1 >= column && row <= column + 1) || random_() % size == 0)
          entries.push_back({row, column, graph.symbol("j")});
    return entries;
  }

  // Solves with shift - J for a random J in each run, and checks the residual.
  void check_lu(size_t size, bool is_complex) {
    const std::complex<double> shift(4, is_complex ? 3 : 0);
    const std::vector<MatrixEntry> entries = sparse_matrix(size);
    const LuPlan plan(size, size, entries);
    const Rows inputs = random_rows(3, entries.size() + size);
    const Rows outputs = run(Type::f64, inputs, [&](Builder& builder, const Inputs& in) {
      const Vec jacobian(builder, Type::f64, Inputs(in.begin(), in.end() - size)),
          side(builder, Type::f64, Inputs(in.end() - size, in.end()));
      const Vec zeros = side.map([&](Int) { return real_like(in[0], 0); });
      SparseLu lu(builder, Type::f64, plan, is_complex ? Field::complex : Field::real);
      lu.setup(jacobian,
               {real_like(in[0], shift.real()),
                is_complex ? std::optional(real_like(in[0], shift.imag())) : std::nullopt},
               boolean(builder, false));
      const auto [re, im] = is_complex ? lu.solve(side, zeros) : std::pair(lu.solve(side), zeros);
      Inputs results;
      for (size_t i = 0; i < size; ++i) results.insert(results.end(), {re[i], im[i]});
      return results;
    });
    for (size_t run = 0; run < inputs.size(); ++run) {
      const auto x = [&](size_t i) { return std::complex(outputs[run][2 * i], outputs[run][2 * i + 1]); };
      std::vector<std::complex<double>> residual(size);
      for (size_t i = 0; i < size; ++i) residual[i] = shift * x(i) - inputs[run][entries.size() + i];
      for (size_t k = 0; k < entries.size(); ++k)
        residual[entries[k].row] -= inputs[run][k] * x(entries[k].column);
      for (const std::complex<double> miss : residual) EXPECT_LT(std::abs(miss), 1e-14) << size << " rows";
    }
  }

  symbolic::Graph graph;

 private:
  std::mt19937 random_{3};  // NOLINT(bugprone-random-generator-seed)
};
ODEC_ON_EACH_TARGET(Numerics);

TEST_P(Numerics, LuSolvesUnrolledAndRolledInRealAndComplexNumbers) {
  for (const size_t size : {9, 66})
    for (const bool is_complex : {false, true}) check_lu(size, is_complex);
}

TEST_P(Numerics, LuReportsAndRepairsALostPivot) {
  const std::vector<MatrixEntry> entries{{0, 0, graph.symbol("a")},
                                         {0, 1, graph.symbol("b")},
                                         {1, 0, graph.symbol("c")},
                                         {1, 1, graph.symbol("d")}};
  const LuPlan plan(2, 2, entries);
  // 1 - J exchanges the two unknowns in the first run, and is the identity in the second.
  const Rows outputs =
      run(Type::f64, {{1, -1, -1, 1}, {0, 0, 0, 0}}, [&](Builder& builder, const Inputs& in) {
        SparseLu lu(builder, Type::f64, plan);
        const Bool is_regular =
            lu.setup(Vec(builder, Type::f64, in), {real_like(in[0], 1)}, boolean(builder, true));
        const Vec x = lu.solve(Vec(builder, Type::f64, {real_like(in[0], 3), real_like(in[0], 5)}));
        return Inputs{to_real(Type::f64, is_regular), x[0], x[1]};
      });
  EXPECT_EQ(outputs[0][0], 0);
  EXPECT_NEAR(outputs[0][1], 5, 1e-6);
  EXPECT_NEAR(outputs[0][2], 3, 1e-6);
  EXPECT_EQ(outputs[1], (std::vector<double>{1, 3, 5}));
}

TEST_P(Numerics, AnInfinitePivotGivesNoSolution) {
  const std::vector<MatrixEntry> entries{{0, 0, graph.symbol("j")}};
  const LuPlan plan(1, 1, entries);
  const Rows outputs = run(Type::f64, {{-INFINITY}, {-3}}, [&](Builder& builder, const Inputs& in) {
    SparseLu lu(builder, Type::f64, plan);
    lu.setup(Vec(builder, Type::f64, in), {real_like(in[0], 1)}, boolean(builder, true));
    return Inputs{lu.solve(Vec(builder, Type::f64, {real_like(in[0], 2)}))[0]};
  });
  EXPECT_TRUE(std::isnan(outputs[0][0]));
  EXPECT_EQ(outputs[1][0], 0.5);
}

TEST_P(Numerics, FactorsLastInEachLaneUntilItFactorsAgain) {
  const std::vector<MatrixEntry> entries{{0, 0, graph.symbol("j")}};
  const LuPlan plan(1, 1, entries);
  // Iteration k factors k + 1 - J, with J = -1, unless the run's input is below k.
  const Rows outputs = run(Type::f64, {{0}, {2}, {6}, {2}}, [&](Builder& builder, const Inputs& in) {
    const Vec minus_one(builder, Type::f64, {real_like(in[0], -1)});
    SparseLu lu(builder, Type::f64, plan);
    Var<Real> solution(in[0]);
    for_(builder, 10, [&](Int iteration) {
      const Real k = to_real(Type::f64, iteration);
      if_(k <= in[0], [&] { lu.setup(minus_one, {k + 1}, boolean(builder, false)); });
      solution = lu.solve(minus_one)[0];
    });
    return Inputs{solution};
  });
  EXPECT_EQ(outputs, (Rows{{-0.5}, {-0.25}, {-0.125}, {-0.25}}));
}

TEST_P(Numerics, DampedNewtonConvergesWhereTheFullStepDiverges) {
  // The full step on atan(y - 1) = 0 diverges from further than 1.4 away.
  const Rows outputs = run(Type::f64, {{1.5}, {3}, {-40}}, [](Builder& builder, const Inputs& in) {
    const VecVar y(Vec(builder, Type::f64, in));
    const auto linearise = [](const Vec& at) -> NewtonCorrection {
      const Real per_slope = fma(at[0] - 1, at[0] - 1, 1);
      return
          [=](const Vec& x) { return x.map([&](Int i) { return -math(Op::atan, x[i] - 1) * per_slope; }); };
    };
    const auto weights = [](const Vec& from, const Vec&) {
      return from.map([&](Int) { return real_like(from[0], 1e12); });
    };
    const Bool has_converged = solve_newton(y, {linearise, weights, real_like(in[0], 1), 0});
    return Inputs{to_real(Type::f64, has_converged), y.get()[0]};
  });
  for (const std::vector<double>& out : outputs) {
    EXPECT_EQ(out[0], 1);
    EXPECT_NEAR(out[1], 1, 1e-12);
  }
}

TEST_P(Numerics, DenseOutputHasPartsSlopesAndBounds) {
  const Rows inputs = random_rows(50, 4);
  const Rows outputs = run(Type::f64, inputs, [](Builder& builder, const Inputs& in) {
    const auto number = [&](double value) { return real_like(in[0], value); };
    DenseOutput dense{number(10), number(2)};
    for (const Real coefficient : in)
      dense.coefficients.emplace_back(builder, Type::f64, Inputs{coefficient});
    const DenseOutput part = dense.part(number(0.25), number(0.75));
    return Inputs{part.at(number(0.75))[0], part.time_at(number(0.75)), dense.derivative().at(number(0.5))[0],
                  part.bounds().first[0], part.bounds().second[0]};
  });
  for (size_t run = 0; run < inputs.size(); ++run) {
    const std::vector<double>&c = inputs[run], &out = outputs[run];
    const auto cubic = [&](double x) { return c[0] + x * (c[1] + x * (c[2] + x * c[3])); };
    EXPECT_NEAR(out[0], cubic(0.625), 1e-15);
    EXPECT_EQ(out[1], 11.25);
    EXPECT_NEAR(out[2], c[1] + c[2] + 0.75 * c[3], 1e-15);
    for (const double x : {0.25, 0.4, 0.5, 0.6, 0.75})
      EXPECT_TRUE(out[3] - 1e-15 <= cubic(x) && cubic(x) <= out[4] + 1e-15);
  }
}

TEST_P(Numerics, CrossingsAreFoundWhateverTheShape) {
  // The root, the power of the distance from it, and the least that the function falls to.
  const Rows inputs{{0.3, 1, -1}, {1e-9, 1, -1}, {0.7, 9, -1}, {0.6, 0.1, -1}, {0.4, 1, 0}, {0.999, 3, 0}};
  const Rows outputs = run(Type::f64, inputs, [](Builder&, const Inputs& in) {
    Var<Real> looks(real_like(in[0], 0));
    const Real root =
        refine_root(real_like(in[0], 0), real_like(in[0], 1), real_like(in[0], 1e-30), 1e-14, [&](Real x) {
          looks = looks + 1;
          const Real size = math(Op::power, abs(in[0] - x), in[1]);
          return RootSample{max(select(x < in[0], size, -size), in[2]), x >= in[0]};
        });
    return Inputs{root, looks};
  });
  for (size_t run = 0; run < inputs.size(); ++run) {
    EXPECT_GE(outputs[run][0], inputs[run][0]);
    EXPECT_NEAR(outputs[run][0], inputs[run][0], 1e-13 * inputs[run][0]);
    EXPECT_LT(outputs[run][1], run < 2 ? 10 : 220);
  }
}

TEST_P(Numerics, SubdivisionCoversAnIntervalWithBoundedEffort) {
  // The first run has one point that needs short cells; the second is never satisfied.
  const Rows outputs = run(Type::f64, {{1e-6}, {-1}}, [](Builder& builder, const Inputs& in) {
    const Real zero = real_like(in[0], 0);
    Var<Real> covered(zero), visits(zero), at_point(zero);
    subdivide(zero, zero + 1, zero, 64, [&](const Subinterval& piece) {
      const Real width = piece.to - piece.from;
      const Bool holds_point = piece.from <= 0.3 && piece.to > 0.3;
      const Bool is_resolved = in[0] > 0 && (!holds_point || width <= in[0]);
      covered = covered + select(is_resolved || piece.is_final, width, 0);
      at_point = select(holds_point, width, at_point);
      visits = visits + 1;
      return SubintervalVerdict{is_resolved, boolean(builder, false)};
    });
    return Inputs{covered, visits, at_point};
  });
  EXPECT_LE(outputs[0][2], 1e-6);
  for (const std::vector<double>& out : outputs) {
    EXPECT_NEAR(out[0], 1, 1e-15);
    EXPECT_LT(out[1], 150);
  }
}

TEST_P(Numerics, ACompensatedSumKeepsItsDigits) {
  const Rows outputs = run(Type::f32, {{0.1}}, [](Builder& builder, const Inputs& in) {
    CompensatedSum sum(builder, Type::f32);
    for_(builder, 20000, [&](Int) { sum.add(in[0]); });
    return Inputs{sum.get()};
  });
  EXPECT_NEAR(outputs[0][0], 2000, 2e-4);
}

}  // namespace
}  // namespace odec::numerics
