// Random formulas, rich in what the compiler rewrites and in what only looks like it, give the values and
// slopes that their text says: at ordinary and extreme magnitudes, in both precisions, on both targets, and
// whether their numbers are constants, parameters or swept.
//
// ODEC_DRAWS=N draws that many models, for a longer search.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "runtime/device/device.h"
#include "tests/oracle/audit.h"
#include "tests/support/dice.h"

namespace odec::oracle {
namespace {

using test::Dice;

constexpr int states = 8, parameters = 6, named_expressions = 8, points_per_model = 32;
constexpr int array_size = 70;  // enough to be rolled into loops

// `$` is any formula, `@` a state, `K` a fixed value, and `U` and `V` are each one formula throughout.
// clang-format off
const std::vector<std::string> patterns{
  "$ + $", "$ - $", "$*$", "$/$", "K*$", "$/K", "K/$", "K*$ + K", "K*$*K*$", "(K*$)*(K*$)", "$/(K*$)", "$/$/$", "-$",
  "U*V - V*U/K", "U/V + V/U", "(U - V)*(V - U)", "K*U - K*V + U", "U/(K + U)", "U*0 + V", "U/U", "(U + V) - U",
  "(K - U + V - $)/K", "K*(U - V) + K*(V - U)", "2*U - V + $ - 2*V", "U*p1 - V*p1 + U*p2",
  "$^2", "$^3", "$^-2", "$^0.5", "$^1.5", "$^-0.5", "abs($)^K", "$^K", "abs(K)^$", "abs($)^$", "10^$", "(K*$)^4",
  "(U^2)^0.5", "(U^2)^1.5", "sqrt(U)^2", "sqrt(U*V)", "sqrt(U^2 + V^2)", "1/sqrt($)", "U^4/(K^4 + U^4)", "hill($, abs(K), 2.5)",
  "exp($)", "exp(K*@)", "exp(-U/K)*exp(U/K)", "exp((U + K)/10) + exp(-U/5) + exp(U/20 - 3)", "exp(-K/@)", "exp(U)/exp(V)",
  "exp(U)/(1 + exp(U))", "1/(1 + exp((K - $)/K))", "K*exp(-U^2)", "log(exp($))", "exp(log($))", "log(U*V)", "log(1 + exp($))",
  "U/(exp(U) - 1)", "K*(U - K)/(1 - exp(-(U - K)/10))", "(U - p1)/(exp((U - p1)/K) - 1)", "exp(-3000/K)*U/(exp(U) - 1)",
  "exp(-abs(K)*900)/(exp(U) - 1)", "U*(K*exp(U) - K)/(exp(U) - 1)", "(exp(2*U) - 1)/(exp(U) - 1)", "U/(exp(V) - 1)",
  "U/(K*exp(U) - K)", "(exp(U) - exp(V))/(U - V)", "(U + 1e-9)/(exp(U) - 1)", "U/(exp(U) - 1.000001)", "(2^U - 1)/U", "exprel($)",
  "sin(U)/U", "(1 - cos(U))/U^2", "tanh(K*U)/U", "log(1 + U)/U", "log(U)/(U - 1)", "U/sinh(U/K)", "sin(U)/abs(U)",
  "sin(@ - @) + sin(@ - @) + cos(@ - @)", "sin(K*t + K)", "cos(2*pi*t/K)", "sin(-$)", "cos($)", "tan($)", "atan($)", "atan2($, $)",
  "asin(tanh($))", "acos($)", "sinh($)", "cosh($)", "tanh($)", "asinh($)", "acosh(1 + abs($))", "atanh($)", "erf($)",
  "expm1($)", "log1p($)", "log2($)", "log10(abs($))", "cbrt($)", "hypot($, $)", "erfc($)", "gamma($)", "lgamma(abs($))",
  "abs($)", "min($, $)", "max($, K)", "clamp($, -1, 1)", "sign($)*$", "floor($)", "ceil($/K)", "round($)", "$ % K",
  "(if $ > K then $ else $)", "(if U > 0 then sqrt(U) else -U)", "(if t <= K or $ < $ then K else $)", "($ >= $)*$",
};
// clang-format on

class Draw {
 public:
  Draw(unsigned seed, const Precision& precision)
      : dice_(seed),
        precision_(precision),
        has_extreme_values_(dice_.chance(0.4)),
        has_array_(dice_.chance(0.2)) {
    for (int i = 1; i <= parameters; ++i) values_[fmt::format("p{}", i)] = fixed_value();
    for (int i = 1; i <= named_expressions; ++i) {
      formulas_ += fmt::format("e{} = {}\n", i, formula(dice_.one_of<int>({1, 2})));
      shared_.push_back(fmt::format("e{}", i));
    }
    for (int i = 1; i <= states; ++i) {
      formulas_ += fmt::format("state x{0} = 0\nx{0}' = {1}\n", i, formula(dice_.one_of<int>({1, 2})));
      names_.push_back(fmt::format("x{}", i));
    }
    if (!has_array_) return;
    shared_ = {"c[i]", fmt::format("c[i % {} + 1]", array_size), "c[i]*i"};
    formulas_ += fmt::format("state c[1..{0}] = 0\nc[i in 1..{0}]' = c[i]*({1}) + {2}\n", array_size,
                             formula(1), formula(1));
    for (int i = 1; i <= array_size; ++i) names_.push_back(fmt::format("c[{}]", i));
  }

  // A swept parameter's default is 1, which says nothing of its values.
  std::string text(const std::string& role) const {
    std::string declarations;
    for (const auto& [name, value] : values_)
      declarations +=
          fmt::format("{} {} = {}\n", role == "const" ? role : "param", name, role == "swept" ? 1 : value);
    return declarations + formulas_;
  }

  std::vector<Point> points(bool are_swept) {
    std::vector<Point> points(has_array_ ? points_per_model / 4 : points_per_model,
                              are_swept ? values_ : Point());
    for (Point& point : points) {
      const double oddness = dice_.one_of<double>({0, 0.2, 0.6});
      point["t"] = precision_.round(dice_.chance(0.8) ? dice_.between(0, 10) : magnitude(-3, 5));
      for (const std::string& name : names_)
        point[name] = precision_.round(dice_.chance(oddness) ? odd_value() : dice_.between(-1, 3) + 1e-4);
    }
    return points;
  }

 private:
  double magnitude(double lowest, double highest) { return std::pow(10, dice_.between(lowest, highest)); }

  double fixed_value() {
    if (dice_.chance(0.2)) return dice_.one_of<double>({2, 3, -1, 0.5, 300, 0.25});
    const double size = has_extreme_values_ && dice_.chance(0.5) ? magnitude(-30, 30) : magnitude(-2, 2);
    return precision_.round(dice_.chance(0.8) ? size : -size);
  }

  double odd_value() {
    const double overflow = std::log(precision_.largest), beside = dice_.sign() * magnitude(-15, -1);
    return dice_.one_of<double>(
        {dice_.sign() * magnitude(-30, 30), dice_.sign() * magnitude(-6, 4), beside, 1 + beside,
         values_.at("p1") * (1 + beside), dice_.sign() * overflow * dice_.between(0.4, 1.1),
         dice_.sign() * std::pow(static_cast<double>(precision_.largest), dice_.between(0.2, 0.99)),
         std::round(dice_.between(-2, 2))});
  }

  std::string state() { return fmt::format("x{}", 1 + static_cast<int>(dice_.between(0, states))); }

  std::string fixed() {
    return dice_.chance(0.7) ? fmt::format("p{}", 1 + static_cast<int>(dice_.between(0, parameters)))
                             : fmt::format("({})", fixed_value());
  }

  std::string formula(int depth) {
    if (depth == 0)
      return dice_.chance(0.1)                       ? fixed()
             : !shared_.empty() && dice_.chance(0.2) ? dice_.one_of(shared_)
                                                     : state();
    const auto part = [&] { return formula(dice_.chance(0.5) ? depth - 1 : 0); };
    const std::string u = part(), v = part();
    std::string text = "(";
    for (const char c : dice_.one_of(patterns))
      text += c == '$'   ? part()
              : c == '@' ? state()
              : c == 'K' ? fixed()
              : c == 'U' ? u
              : c == 'V' ? v
                         : std::string(1, c);
    return text + ")";
  }

  Dice dice_;
  Precision precision_;
  bool has_extreme_values_;
  bool has_array_;
  Point values_;
  std::vector<std::string> names_;   // of the states
  std::vector<std::string> shared_;  // formulas that others may use
  std::string formulas_;
};

using Expressions = testing::TestWithParam<int>;

TEST_P(Expressions, HaveTheValuesAndSlopesOfTheirText) {
  const Precision& precision = GetParam() % 2 == 0 ? f64 : f32;
  const std::string role = std::array{"const", "param", "swept"}[GetParam() % 3];
  Draw draw(GetParam(), precision);
  const Audit audit({"model.ode", draw.text(role)}, draw.points(role == "swept"), precision);
  Findings findings = audit.of_kernels("cpu", role == "swept");
  EXPECT_GT(findings.sharp, 3 * points_per_model);
  if (count_gpus().count > 0) findings += audit.of_kernels("gpu", role == "swept");
  EXPECT_TRUE(findings.differences.empty())
      << fmt::format("{}\n{}", draw.text(role), fmt::join(findings.differences, "\n"));
}

INSTANTIATE_TEST_SUITE_P(, Expressions, testing::Range(0, test::draws(30)));

}  // namespace
}  // namespace odec::oracle
