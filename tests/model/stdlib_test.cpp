#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "compiler/support/embedded.h"
#include "compiler/syntax/parse.h"
#include "tests/model/inspect.h"

namespace odec::model {
namespace {

using std::numbers::e;
using std::numbers::ln2;
using std::numbers::pi;

struct Known {
  std::string formula;
  double value;
  double time = 0;
  double tolerance = 1e-14;  // relative
};

// clang-format off
const Known known_values[] = {
  {"step(0)", 1}, {"step(-1e-300)", 0}, {"clamp(5, 0, 2)", 2}, {"clamp(-5, 0, 2)", 0}, {"sigmoid(log(3))", 0.75},
  {"sigmoid(-1000)", 0}, {"hill(2, 1, 2)", 0.8}, {"hill(-1e-20, 1, 2.5)", 0}, {"exprel(0)", 1},
  {"pulse(10, 1, 4)", 0, 6.5}, {"pulse(10, 1, 4)", 1, 10}, {"pulse(10, 1, 4)", 0, 11}, {"pulse(10, 1, 4)", 1, 14.5},
  {"pulse(10, 1, 1/0)", 1, 10.5},

  {"sec(pi/3)", 2}, {"csc(pi/6)", 2}, {"cot(pi/6)", std::sqrt(3)}, {"sech(log(2))", 0.8}, {"csch(log(2))", 4.0 / 3},
  {"coth(log(2))", 5.0 / 3}, {"asec(2)", pi / 3}, {"acsc(2)", pi / 6}, {"acot(sqrt(3))", pi / 6}, {"asech(0.8)", ln2},
  {"acsch(4/3)", ln2}, {"acoth(5/3)", ln2}, {"root(9, 2)", 3}, {"root(-32, 5)", -2}, {"root(16, 4)", 2},
  {"log_base(1000, 10)", 3}, {"log_base(8, 2)", 3}, {"log_base(81, 3)", 4}, {"erfc(1)", 0.15729920705028513},
  {"factorial(0)", 1}, {"factorial(t)", 120, 5}, {"trunc(-2.7)", -2}, {"quotient(-7, 2)", -3}, {"rem(-7, 2)", -1},
  {"rem(7, -2)", 1}, {"xor(2, 3)", 0}, {"xor(0, 3)", 1}, {"implies(1, 0)", 0}, {"implies(0, 0)", 1},

  // CODATA 2018
  {"faraday_constant", 96485.33212, 0, 1e-10}, {"gas_constant", 8.314462618, 0, 1e-10},

  {"gate(0.25, 4, 2)", 2.5}, {"relax(1, 4, 2)", 1.5}, {"boltzmann(-40 + 5*log(3), -40, -5)", 0.25},
  // The squid axon's βm, βh and αm at rest, and αm at its singular point.
  {"exp_rate(-47, 4, -65, -18)", 4 / e}, {"sigmoid_rate(-65, 1, -35, 10)", 0.047425873, 0, 1e-8},
  {"linear_rate(-65, 1, -40, 10)", 0.223563725, 0, 1e-8}, {"linear_rate(-40, 1, -40, 10)", 1},
  {"q10(3, 26.3, 6.3)", 9}, {"thermal_voltage(25)", 25.6926, 0, 1e-5}, {"nernst(2, 1, 10, 37)", 61.54 / 2, 0, 1e-4},
  {"ghk_current(0, 1e-6, 1, 140, 5, 20)", 135 * 0.09648533212, 0, 1e-10},
  {"1 + ghk_current(nernst(2, 1e-4, 2, 20), 1e-6, 2, 1e-4, 2, 20)", 1},
  {"ghk_voltage([1, 0.5], [1, -1], [100, 18], [1, 0], 37)", -61.54, 0, 1e-4},
  {"exp_synapse(2, 2)", 1 / e}, {"exp_synapse(-1, 2)", 0}, {"alpha_synapse(2, 2)", 1}, {"alpha_synapse(4, 2)", 2 / e},
  {"double_exp_synapse(2*log(2), 1, 2)", 1}, {"double_exp_synapse(1.25*log(5), 1, 5)", 1},
  {"double_exp_synapse(2, 2, 2)", 1}, {"magnesium_block(-65, 1)", 0.059668, 0, 1e-5},

  {"mass_action(2, [3, 5], [2, 1])", 90}, {"mass_action(2, 3, 1)", 6}, {"michaelis_menten(3, 8, 1)", 6},
  {"reversible_michaelis_menten(2, 3, 5, 1, 1, 3)", 2.25}, {"competitive(3, 4, 8, 1, 2)", 4},
  {"uncompetitive(3, 4, 8, 1, 2)", 2.4}, {"noncompetitive(3, 4, 8, 1, 2)", 2}, {"substrate_inhibition(2, 10, 1, 2)", 4},
  {"hill_repression(2, 1, 2)", 0.2}, {"arrhenius(1, 52900, 308.15)/arrhenius(1, 52900, 298.15)", 2, 0, 1e-3},

  {"rate_from_half_life(2)", ln2 / 2}, {"allometric(5, 16*70, 70, 0.75)", 40},
  {"first_order_absorption(2, 100, 0.5)", 50 / e}, {"zero_order_absorption(1, 100, 4)", 25},
  {"zero_order_absorption(4, 100, 4)", 0}, {"weibull_absorption(4, 100, 4, 2)", 50 / e},
  {"bateman(log(2), 100, 2, 1)", 50}, {"bateman(log(2), 100, 1, 2)", 25}, {"bateman(1, 100, 1, 1)", 100 / e},
  {"emax(3, 8, 1)", 6}, {"sigmoid_emax(2, 10, 1, 2)", 8}, {"imax(3, 0.8, 1)", 0.4},

  {"boxcar(1, 2)", 1, 1}, {"boxcar(1, 2)", 0, 2}, {"ramp(1, 5)", 0.25, 2}, {"ramp(1, 5)", 1, 9}, {"ramp(1, 5)", 0, 0},
  {"smooth_ramp(1, 5)", 5.0 / 32, 2}, {"pulse_train(1, 1, 4, 2)", 1, 5}, {"pulse_train(1, 1, 4, 2)", 0, 9},
  {"gaussian_pulse(1, 2)", 1 / (e * e), 5}, {"sine_wave(12)", 0.5, 1}, {"square_wave(4)", 1, 5}, {"square_wave(4)", -1, 6},
  {"sawtooth_wave(4)", 0.5, 1}, {"sawtooth_wave(4)", -0.5, 3}, {"triangle_wave(8)", 0.5, 1}, {"triangle_wave(8)", -1, 6},
  // After 1/12 of a cycle.
  {"chirp(1/24, 1/8, 1)", 0.5, 1}, {"exp_chirp(log(2)/12, log(2)/6, 1)", 0.5, 1},
};
// clang-format on

TEST(Stdlib, GivesKnownValues) {
  const std::string uses = "use math; use neuro; use kinetics; use pk; use signals";
  for (const auto& [formula, value, time, tolerance] : known_values) {
    const Model model = load_model({"model.ode", uses}, {.save = {formula}});
    EXPECT_NEAR(test::value_of(model, model.saved.at(0).value, time), value, tolerance * std::abs(value))
        << formula;
  }
}

TEST(Stdlib, HasAKnownValueForEveryFunction) {
  for (const EmbeddedFile& file : stdlib_files()) {
    if (!file.name.ends_with(".ode")) continue;
    Diagnostics diagnostics;
    for (const auto& function :
         syntax::parse_file(syntax::decode({"", std::string(file.content)}), diagnostics).functions)
      EXPECT_THAT(known_values,
                  Contains(testing::Field(&Known::formula,
                                          testing::ContainsRegex("(^| )" + function.name.name + "\\("))))
          << function.name.name;
  }
}

TEST(Stdlib, IsNotDisturbedByTheModelsNames) {
  const Model model = load_model({"model.ode", "use neuro\nparam zero_celsius = 0\nfn sigmoid(x) = 0"},
                                 {.save = {"thermal_voltage(0)", "boltzmann(0, 0, 1)"}});
  EXPECT_NEAR(test::value_of(model, model.saved.at(0).value), 23.538, 1e-3);
  EXPECT_TRUE(model.saved.at(1).value.is(0.5));
}

}  // namespace
}  // namespace odec::model
