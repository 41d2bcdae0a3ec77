#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "compiler/numerics/evaluate.h"
#include "tests/kernel/running.h"

namespace odec::kernel {
namespace {

using Execution = OnEachTarget;
ODEC_ON_EACH_TARGET(Execution);

std::vector<std::vector<double>> whole_numbers(int count) {
  std::vector<std::vector<double>> rows;
  for (int n = 1; n <= count; ++n) rows.push_back({double(n)});
  return rows;
}

TEST_P(Execution, LanesBranchAndLoopOnTheirOwn) {
  const Rows outputs = run(Type::f32, whole_numbers(77), [](Builder& builder, const std::vector<Real>& in) {
    Var<Int> n(to_int(Type::i32, in[0])), odd(int32(builder, 0)), halvings(int32(builder, 0));
    while_(
        builder, [&] { return n != 1; },
        [&] {
          if_((n & 1) == 1,
              [&] {
                n = 3 * n + 1;
                odd = odd + 1;
              },
              [&] {
                while_(
                    builder, [&] { return n % 2 == 0; },
                    [&] {
                      n = n / 2;
                      halvings = halvings + 1;
                    });
              });
        });
    return std::vector{to_real(Type::f32, odd.get()), to_real(Type::f32, halvings.get())};
  });
  for (size_t run = 0; run < outputs.size(); ++run) {
    std::vector<double> counts(2);
    for (size_t n = run + 1; n != 1; n = n % 2 == 1 ? 3 * n + 1 : n / 2) ++counts[1 - n % 2];
    EXPECT_EQ(outputs[run], counts) << "from " << run + 1;
  }
}

TEST_P(Execution, ArraysTablesAndRoutinesChangeOnlyActiveLanes) {
  constexpr int size = 300;
  const Rows outputs = run(Type::f64, whole_numbers(37), [](Builder& builder, const std::vector<Real>& in) {
    const LocalArray<Real> cells(builder, Type::f64, size);
    const ConstantTable<Real> signs(builder, Type::f64, std::array{1.0, -1.0, 1.0});
    Var<Real> calls(real_like(in[0], 0));
    const Routine double_all(builder, {Type::f64}, [&](Routine::Arrays arrays) {
      for_(builder, size, [&](Int i) { arrays[0].set(i, 2 * arrays[0][i]); });
      calls = calls + 1;
    });
    for_(builder, size, [&](Int i) { cells.set(i, in[0] * signs[i % 3]); });
    if_(in[0] > 10, [&] { double_all({cells}); });
    if_(to_int(Type::i32, in[0]) % 2 == 0, [&] { double_all({cells}); });
    Var<Real> sum(real_like(in[0], 0));
    for_(builder, size, [&](Int i) { sum = sum + cells[i]; });
    return std::vector{sum.get(), calls.get()};
  });
  for (int n = 1; n <= std::ssize(outputs); ++n) {
    const double calls = int(n > 10) + int(n % 2 == 0);
    EXPECT_EQ(outputs[n - 1], (std::vector{100 * n * std::exp2(calls), calls}));
  }
}

// Appends sums, products and quotients of random values among the last `reach`.
template <class Number>
void add_random_values(std::vector<Number>& values, size_t count, size_t reach, std::mt19937& random) {
  for (size_t i = 0; i < count; ++i) {
    const auto pick = [&] { return values[values.size() - 1 - random() % std::min(reach, values.size())]; };
    const Number a = pick(), b = pick();
    const auto kind = random() % 4;
    values.push_back(kind == 0 ? 1 / (1 + a * a) : kind == 1 ? a * b : 0.5 * (a - 0.25 * b));
  }
}

// Like a Jacobian beside the rates, the branch needs many of the loop's values; see kernel/first_iteration.h.
TEST_P(Execution, TheFirstIterationGetsItsValuesFromAllOverALoop) {
  constexpr size_t in_loop = 200, in_branch = 600, kept = 300;
  const auto mean_of = [](auto first, auto last) {
    return std::reduce(first + 1, last, *first) * (1.0 / in_loop);
  };
  for (const unsigned seed : {1, 2, 3}) {
    // `when_first` is given what to do in the first iteration.
    const auto iterate = [&]<class Number>(Number x, const auto& when_first) {
      std::mt19937 random(seed);
      std::vector values{x, 1 - x};
      add_random_values(values, in_loop, 30, random);
      const Number next = mean_of(values.begin(), values.end());
      when_first([&] {
        add_random_values(values, in_branch, in_loop + in_branch, random);
        return std::vector(values.end() - kept, values.end());
      });
      return next;
    };
    const Rows outputs = run(Type::f64, {{0.3}, {0.9}},
                             [&](Builder& builder, const std::vector<Real>& in) {
                               Var<Real> x(in[0]);
                               std::vector<Var<Real>> results;
                               for (size_t k = 0; k < kept; ++k) results.emplace_back(in[0]);
                               for_(builder, 3, [&](Int i) {
                                 x = iterate(x.get(), [&](const auto& compute) {
                                   if_(i == 0, [&] { std::ranges::copy(compute(), results.begin()); });
                                 });
                               });
                               std::vector<Real> values(results.begin(), results.end());
                               values.push_back(x);
                               return values;
                             },
                             {.rolls_stages = true});
    for (size_t row = 0; row < outputs.size(); ++row) {
      std::vector<double> expected;
      double x = iterate(row == 0 ? 0.3 : 0.9, [&](const auto& compute) { expected = compute(); });
      for (int i = 1; i < 3; ++i) x = iterate(x, [](const auto&) {});
      expected.push_back(x);
      for (size_t k = 0; k <= kept; ++k) EXPECT_NEAR(outputs[row][k], expected[k], 1e-9) << seed << " " << k;
    }
  }
}

TEST_P(Execution, EachLaneHasItsOwnIndex) {
  const Rows outputs = run(Type::f64, whole_numbers(37), [](Builder& builder, const std::vector<Real>& in) {
    const LocalArray<Real> cells(builder, Type::f64, 5);
    const ConstantTable<Real> primes(builder, Type::f64, std::array{2.0, 3.0, 5.0});
    const Int n = to_int(Type::i32, in[0]);
    for_(builder, 5, [&](Int i) { cells.set(i, -in[0]); });
    if_(n > 10, [&] { cells.set(n % 5, primes[n % 3]); });
    return std::vector{cells[n % 5], cells[(n + 1) % 5]};
  });
  for (int n = 1; n <= std::ssize(outputs); ++n)
    EXPECT_EQ(outputs[n - 1],
              (std::vector<double>{1.0 * (n > 10 ? std::array{2, 3, 5}[n % 3] : -n), -1.0 * n}));
}

// Subnormal results may be flushed to 0.
bool is_close(double value, double exact, Type type) {
  if (type == Type::f32) exact = static_cast<float>(exact);
  if (!std::isfinite(exact)) return std::isnan(exact) ? std::isnan(value) : value == exact;
  return std::abs(value - exact) <=
         4 * numerics::epsilon(type) * std::abs(exact) + (type == Type::f32 ? 2e-38 : 3e-308);
}

// The quotient of a remainder must fit the precision, and a wave is given at most a turn.
bool is_in_domain(Op op, Type type, double a) {
  if (op == Op::sinpi || op == Op::cospi) return std::abs(a) <= 2;
  return op != Op::modulo || type == Type::f64 || a != 0x1p40;
}

TEST_P(Execution, EveryOperationMatchesTheHostsLibrary) {
  const std::vector<double> points{0,     1,   -1,   0.5,   -2.5,   0.3125,   -0.875,    3,  0x1p-20,
                                   41.25, -80, 1000, -1000, 0x1p40, INFINITY, -INFINITY, NAN};
  Rows inputs;
  for (const double a : points)
    for (const double b : {2.0, -0.75, 0.0, -3.0, double(NAN), double(INFINITY)})
      inputs.push_back({a, b, 0.25});
  std::vector<symbolic::OpInfo> ops;
  std::ranges::copy_if(symbolic::all_ops(), std::back_inserter(ops),
                       [](const auto& op) { return op.evaluate; });

  for (const Type type : {Type::f64, Type::f32}) {
    const Rows outputs = run(type, inputs, [&](Builder&, const std::vector<Real>& in) {
      const std::vector<StagedValue> operands(in.begin(), in.end());
      std::vector<Real> results;
      results.reserve(ops.size());
      for (const symbolic::OpInfo& op : ops)
        results.push_back(numerics::as_real(
            type, numerics::evaluate_node(op.op, type, std::span(operands).first(op.arity))));
      return results;
    });
    for (size_t row = 0; row < inputs.size(); ++row) {
      for (size_t i = 0; i < ops.size(); ++i) {
        if (!is_in_domain(ops[i].op, type, inputs[row][0]) || (ops[i].arity == 1 && inputs[row][1] != 2))
          continue;

        const double a = inputs[row][0], b = inputs[row][1], exact = ops[i].evaluate({a, b, inputs[row][2]}),
                     value = outputs[row][i];
        const bool has_absolute_error =
            ops[i].op == Op::sinpi || ops[i].op == Op::cospi || (ops[i].op == Op::lgamma && a < 0);
        EXPECT_TRUE(is_close(value, exact, type) ||
                    (has_absolute_error && std::abs(value - exact) < 4 * numerics::epsilon(type)))
            << ops[i].name << "(" << a << ", " << b << ") is " << value << ", not " << exact << ", in "
            << size_in_bytes(type) << " bytes";
      }
    }
  }
}

// On a GPU these are our own.
TEST_P(Execution, ExponentialsLogarithmsAndReciprocalsHoldOverTheWholeRange) {
  Rows inputs{{1, -1074}, {1 - 0x1p-53, 1023.99}, {1 + 0x1p-52, 1024}, {0x1p1023, -1021.5}};
  for (int i = 0; i < 3000; ++i) inputs.push_back({std::exp2(0.699 * i - 1074), 0.7331 * i - 1100});
  for (int i = 0; i < 1000; ++i) inputs.push_back({0.5 + 0.0015 * i, 0.0021 * i - 1});
  const Rows outputs = run(Type::f64, inputs, [](Builder&, const std::vector<Real>& in) {
    return std::vector{math(Op::exp2, in[1]), math(Op::log, in[0]), math(Op::log2, in[0]), reciprocal(in[0]),
                       math(Op::rsqrt, in[0])};
  });
  for (size_t row = 0; row < inputs.size(); ++row) {
    const double x = inputs[row][0], u = inputs[row][1];
    std::vector exact{std::exp2(u), std::log(x), std::log2(x)};
    if (x > 0x1p-1020) exact.insert(exact.end(), {1 / x, 1 / std::sqrt(x)});
    for (size_t i = 0; i < exact.size(); ++i)
      EXPECT_TRUE(outputs[row][i] == exact[i] ||
                  std::abs(outputs[row][i] - exact[i]) <= 0x1p-51 * std::abs(exact[i]) + 0x1p-1073)
          << "function " << i << " of " << (i == 0 ? u : x) << " is " << outputs[row][i];
  }
}

TEST_P(Execution, EstimatesAreGoodToOnePercent) {
  Rows inputs;
  for (int i = -200; i <= 200; ++i) inputs.push_back({std::pow(1.37, i)});
  for (const Type type : {Type::f64, Type::f32}) {
    const Rows outputs = run(type, inputs, [](Builder&, const std::vector<Real>& in) {
      return std::vector{estimate_reciprocal(in[0]), estimate_log2(in[0]),
                         estimate_exp2(estimate_log2(in[0]))};
    });
    for (size_t row = 0; row < inputs.size(); ++row) {
      EXPECT_NEAR(outputs[row][0] * inputs[row][0], 1, 0.01);
      EXPECT_NEAR(outputs[row][1], std::log2(inputs[row][0]), 0.015);
      EXPECT_NEAR(outputs[row][2] / std::exp2(outputs[row][1]), 1, 0.01);
    }
  }
}

}  // namespace
}  // namespace odec::kernel
