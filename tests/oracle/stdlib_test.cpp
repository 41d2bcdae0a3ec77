// Each function of the standard library is as accurate, over its whole range, as its arguments allow: its
// error is no more than a few units in the last place of each argument and of the result account for. That is
// more than the other tests here ask, since a formula that cancels or overflows needlessly is ours to mend.
//
// tests/model/stdlib_test.cpp has known values, which show that the formulas mean the right functions.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>

#include "compiler/import/load.h"
#include "compiler/support/embedded.h"
#include "compiler/syntax/parse.h"
#include "runtime/device/device.h"
#include "tests/oracle/compiled_model.h"
#include "tests/support/dice.h"

namespace odec::oracle {
namespace {

constexpr double ulps = 16;

// These may be negative or 0. All others are sizes, rates and the like.
const std::set<std::string> signed_arguments{"x",    "v",   "s",     "a",     "b",      "t",       "lo",
                                             "half", "mid", "slope", "start", "centre", "exponent"};

struct Subject {
  std::string name;
  std::vector<std::string> arguments;  // as the function calls them, and last time

  std::string state(size_t i) const {
    return i + 1 == arguments.size() ? "t" : fmt::format("{}.{}", name, arguments[i]);
  }

  std::string text() const {
    std::string declarations;
    std::vector<std::string> states;
    for (size_t i = 0; i + 1 < arguments.size(); ++i) {
      states.push_back(state(i));
      declarations += fmt::format("state {0} = 0; {0}' = 0\n", state(i));
    }
    return fmt::format("{0}{1}.result = {1}({2})\n", declarations, name, fmt::join(states, ", "));
  }
};

// All arguments are of the order of 1, but for one that is anywhere, or close to 1 or to another.
Point draw_point(const Subject& subject, const Precision& precision, test::Dice& dice) {
  const size_t count = subject.arguments.size();
  const auto any = [&] { return static_cast<size_t>(dice.between(0, count)); };
  std::vector<double> values(count);
  for (double& value : values)
    value = dice.chance(0.2) ? std::ceil(dice.between(0.1, 5)) : std::pow(10, dice.between(-0.7, 0.7));
  const double decades = std::log10(precision.largest) - 3;
  const double near_one = 1 + dice.sign() * std::pow(precision.epsilon, dice.between(0.1, 1));
  const size_t odd = any();
  values[odd] =
      dice.one_of<double>({std::pow(10, dice.between(-decades, decades)), std::pow(10, dice.between(-4, 4)),
                           near_one, near_one * values[any()], values[odd]});
  Point point;
  for (size_t i = 0; i < count; ++i) {
    const bool is_signed = signed_arguments.contains(subject.arguments[i]);
    point[subject.state(i)] =
        precision.round(is_signed ? values[i] * dice.one_of<double>({1, 1, 1, 1, -1, -1, -1, 0}) : values[i]);
  }
  return point;
}

// Whether rounding blurs the argument of a wave or a remainder so far that no conditioning describes it.
bool has_lost_phase(const WrittenModel& model, const std::vector<Enclosure>& values) {
  return std::ranges::any_of(model.operations(), [&](const Operation& operation) {
    const Primitive* function = operation.function;
    if (!function || (function->behaviour != Behaviour::wave && function->name != "floor")) return false;
    return values[operation.operands[0]].high - values[operation.operands[0]].low > 0.01;
  });
}

// The true value, and the error that its conditioning allows.
Enclosure allowed_at(const WrittenModel& model, Node node, const Point& point, const Precision& precision) {
  const std::vector<Enclosure> values = enclose(model, point, precision);
  if (has_lost_phase(model, values)) return {};
  const long double value = values[node].value;
  long double error = ulps * precision.epsilon * std::abs(value) + precision.smallest / precision.epsilon;
  for (const auto& [name, argument] : point) {
    long double most = 0;
    for (const double direction : {-1, 1}) {
      Point nearby = point;
      nearby[name] = argument * (1 + direction * ulps * precision.epsilon);
      const long double other = enclose(model, nearby, precision)[node].value;
      // On the edge of the domain, or within rounding of a pole.
      if (std::isnan(other) || std::abs(other) < std::abs(value) / 2) return {};
      most = std::max(most, std::abs(other - value));
    }
    error += most;
  }
  return std::abs(value) + error < precision.largest ? Enclosure{value, value - error, value + error}
                                                     : Enclosure{};
}

using Stdlib = testing::TestWithParam<std::string>;

TEST_P(Stdlib, IsAsAccurateAsItsArgumentsAllow) {
  const std::string use = "use " + GetParam() + "\n";
  std::string text = use;
  std::vector<Subject> subjects;
  const auto file = std::ranges::find(stdlib_files(), GetParam() + ".ode", &EmbeddedFile::name);
  for (const syntax::Function& function :
       syntax::parse_file(syntax::decode({"", std::string(file->content)})).functions) {
    Subject& subject = subjects.emplace_back(function.name.name);
    for (const syntax::Expression& parameter : function.parameters)
      subject.arguments.push_back(parameter.name);
    subject.arguments.emplace_back("t");
    text += subject.text();
  }
  const int points_each = test::draws(120);
  for (const Precision& precision : {f64, f32}) {
    test::Dice dice(1);
    std::vector<Point> points;
    std::vector<Enclosure> truths;
    for (const Subject& subject : subjects) {
      WrittenModel model(importers::read_model({"model.ode", use + subject.text()}));
      const Node node = model.elements(syntax::Role::definition).begin()->second;
      for (int i = 0; i < points_each; ++i)
        truths.push_back(
            allowed_at(model, node, points.emplace_back(draw_point(subject, precision, dice)), precision));
      EXPECT_GT(std::count_if(truths.end() - points_each, truths.end(), std::mem_fn(&Enclosure::is_bounded)),
                points_each / 8)
          << subject.name;
    }
    for (const std::string device : {"cpu", "gpu"}) {
      if (device == "gpu" && count_gpus().count == 0) continue;
      const CompiledValues compiled = run_compiled({"model.ode", text}, {device, precision}, points);
      std::set<std::string> failed;
      for (size_t i = 0; i < points.size(); ++i) {
        const std::string& name = subjects[i / points_each].name;
        const double value = compiled.rows[i].at(
            std::ranges::find(compiled.outputs, name + ".result", &Output::name) - compiled.outputs.begin());
        if (!truths[i].admits(value) && failed.insert(name).second)
          ADD_FAILURE() << fmt::format("{}, {}: {} is {}, not {:.17g} ± {:.2g}, at {}", device,
                                       precision.name, name, value, truths[i].value,
                                       truths[i].high - truths[i].value, points[i]);
      }
    }
  }
}

std::vector<std::string> modules() {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : stdlib_files())
    if (file.name.ends_with(".ode") && file.content.contains("\nfn "))
      names.push_back(std::filesystem::path(file.name).stem());
  return names;
}

INSTANTIATE_TEST_SUITE_P(, Stdlib, testing::ValuesIn(modules()), [](const auto& test) { return test.param; });

}  // namespace
}  // namespace odec::oracle
