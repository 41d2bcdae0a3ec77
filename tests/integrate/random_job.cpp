#include "tests/integrate/random_job.h"

#include <fmt/format.h>

#include <cmath>

#include <random>
#include <vector>

namespace odec::test {
namespace {

// The standard fixes the engine's numbers, but not what its distributions make of them.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  double between(double low, double high) { return low + (high - low) * (engine_() % 1000) / 1000; }
  bool chance(double probability) { return between(0, 1) < probability; }
  template <class T = std::string>
  T one_of(const std::vector<T>& choices) {
    return choices[engine_() % choices.size()];
  }

  // Replaces each `#` by a number from 0.2 to 0.8, and each `@` by a state.
  std::string fill(std::string_view pattern) {
    std::string text;
    for (const char c : pattern)
      text += c == '#'   ? fmt::format("{:.4f}", between(0.2, 0.8))
              : c == '@' ? one_of({"x", "y", "z"})
                         : std::string(1, c);
    return text;
  }

 private:
  std::mt19937 engine_;
};

std::string draw_term(Dice& dice) {
  return dice.one_of({"sin(3*#*k*t)",
                      "tanh(2*@)",
                      "cos(@*@)",
                      "1/(1 + @^2)",
                      "exp(-@^2/#)",
                      "sigmoid(8*(@ - #))",
                      "hill(@^2, #, 2.5)",
                      "1/exprel(tanh(@))",
                      "atan(k*@)",
                      "sqrt(1 + sin(@)^2)",
                      "20*exp(-((t - 1 - #*k)/0.02)^2)",
                      "exp(-((@ - #/2)/0.01)^2)",
                      "cos(2*@ + t)^20",
                      "50*max(0.1 - abs(@ - #/2), 0)^2",
                      "1/(1 + 1e4*@^2)",
                      "abs(sin(@) - #)",
                      "max(tanh(@), #*k - 0.6)",
                      "min(cos(x), cos(y))",
                      "clamp(@, -#, #)",
                      "max(tanh(@), 0)^2",
                      "abs(t - 3*#*k)/3",
                      "pulse(#, #*k/2, 1.7)",
                      "step(t - 4*#)",
                      "(t % (1 + #))",
                      "(if x > # then 1 else 0)",
                      "floor(2*x + #)/3",
                      "step(sin(4*#*t + 1))"});
}

std::string draw_event(Dice& dice) {
  return dice.one_of({"every 1 + # from # { X = X + #*k*S }", "at #*k, 3 + # { Y = Y - #*S }",
                      "when x < -#/3 { Y = #*Y }", "when z > #/4 { X = X*#; N = N + k }",
                      "when y > #/2 and t > 1.1 { Z = -Z }", "when x == #/2 { N = N + y }",
                      "when t > 3 and x > -#/4 { stop }"});
}

// A damped oscillator x, y drives z. The states proper are in capitals, in units of S.
void draw_model(Dice& dice, RandomJob& job, bool is_stiff, bool has_constraint) {
  job.scale = dice.one_of<double>({1, 1, 1, 1e-9, 1e6});
  std::string text =
      fmt::format("const S = {}\n", job.scale) +
      "param k = 1\nstate X = S*(0.5 + #*k), Y = -S*#, Z = 0, N = 0\nx = X/S; y = Y/S; z = Z/S\n";
  std::string force = "1e-7*W + #*" + draw_term(dice);
  // Long enough for the code to be rolled, and for a warp to share a run.
  if (dice.chance(0.08)) {
    text += "state c[1..66] = 0\nc[1]' = x - c[1]\nc[i in 2..66]' = 2*(c[i - 1] - c[i])\n";
    force += " + 0.01*sum(c)";
  }
  if (dice.chance(0.5)) force += " - #*" + draw_term(dice);
  if (dice.chance(0.25)) {
    text += "input u = 0\n";
    force += " + u";
    job.tables["input.csv"] = dice.fill("t,u\n0,#\n#,-#\n2.13,#\n2.31,-#\n3.77,#\n");
    job.question += " --input input.csv --interpolate " + dice.one_of({"linear", "cubic", "hold"});
    if (dice.chance(0.3)) job.question += " --periodic";
  }
  if (dice.chance(0.2)) {
    job.tables["doses.csv"] = fmt::format(
        fmt::runtime(dice.fill("t,state,amount,duration\n#,X,{0},\n1.913,Y,-{0},#\n")), 0.4 * job.scale);
    job.question += " --doses doses.csv";
  }

  text += !has_constraint
              ? "w = x\n"
              : "unknown w\n" + dice.one_of({"0 = w + w^3 - x\n", "0 = w + tanh(w)/2 - max(x, -#)\n",
                                             "0 = 2*w + abs(w) - x\n"});
  text += "N' = 0; X' = Y\nY' = S*(-k*w - #*y - 0.2*z + " + force + ")\n";
  text += fmt::format("Z' = S*{}*({} - z)\n", is_stiff ? 2e4 : dice.one_of<double>({1, 5}),
                      dice.one_of({"sin(x*y)", "tanh(x)", "abs(sin(x))"}));
  while (dice.chance(0.4)) text += draw_event(dice) + "\n";
  job.model = dice.fill(text);
}

std::string draw_summary(Dice& dice) {
  const std::string subject =
      dice.one_of({"x", "y", "x*z", "abs(x - #)", "min(x, y)", "sin(3*x + t)", "y^2"});
  if (dice.chance(0.25))
    return dice.one_of({"count", "first", "last", "time_in"}) + dice.one_of({"(x > #/2)", "(y < -#/2)"});
  if (dice.chance(0.25))
    return dice.one_of({"peaks(x, 9)", "troughs(y + 3*sin(2*t), 9)", "time_of_min(x)", "apd(sin(3*t + x), #)",
                        "period(sin(4*t + x) > #)", "distance(x, \"data.csv\")", "lyapunov()"});
  return dice.one_of({"mean", "integral", "std", "rms", "min", "max"}) + "(" + subject + ")";
}

// The times are such that none falls on a switch.
void draw_question(Dice& dice, RandomJob& job) {
  const double start = dice.chance(0.3) ? -0.4713 : 0, warmup = dice.chance(0.3) ? 0.75317 : 0;

  job.question += fmt::format(" --start {} --warmup {} --duration {}", start, warmup,
                              dice.chance(0.1) ? "4.03+k" : "5.03");
  job.tables["data.csv"] = dice.fill("t,x\n1.0171,#\n2.2913,-#\n2.2913,#\n4.0137,#\n");
  if (dice.chance(0.6))
    job.question +=
        " --save x,y,w " + dice.one_of({"--save-every 0.310713", "--save-at 0.9137,2.7181,2.7191,4.01"});
  for (int i = 0; i < 3 && dice.chance(0.7); ++i) {
    const std::string summary = dice.fill(draw_summary(dice));
    job.question += fmt::format(" --summary '{}{}={}'", summary.substr(0, summary.find('(')), i, summary);
  }
  if (job.question.find("--summary") != std::string::npos) {
    // The window of a peak that lies just before a boundary depends on the tolerance.
    const bool has_peaks = job.question.find(", 9)") != std::string::npos;
    if (dice.chance(0.3) && !has_peaks) job.question += " --summary-every 1.25131";
    if (dice.chance(0.15)) job.question += " --sample-every 0.10713";
  }
  job.has_sensitivities = dice.chance(0.35);
}

void draw_way(Dice& dice, RandomJob& job, bool needs_implicit) {
  const bool is_single = dice.chance(0.25);
  if (is_single) job.way += " --precision f32";
  if (job.has_noise) {
    job.way += " --dt 0.0002 --method " + dice.one_of({"auto", "euler_maruyama"});
    job.accuracy = 1e-2;
    return;
  }
  if (!needs_implicit && dice.chance(0.1)) {
    job.way += " --dt 0.004 --method " + dice.one_of({"rk4", "tsit5 --fixed", "radau5 --fixed"});
    job.accuracy = 3e-3;
    return;
  }
  // Now and then an explicit method meets a constraint, and must refuse it.
  const std::string method =
      dice.chance(0.35) ? "auto"
      : (needs_implicit ? dice.chance(0.97) : dice.chance(0.3))
          ? dice.one_of({"rodas5p", "rodas4p", "rodas3p", "radau5", "radau9", "kvaerno3", "kvaerno5",
                         "sdirk4", "radau3", "ros3p"})
          : dice.one_of({"tsit5", "dopri5", "cash_karp", "rkf45", "bs3", "vern7", "dop853", "taylor"});
  const double rtol = is_single ? 1e-5 : dice.one_of<double>({1e-6, 1e-8});
  job.way += fmt::format(" --method {} --rtol {}", method, rtol);
  if (dice.chance(0.15)) job.way += " --controller " + dice.one_of({"i", "pi", "pid", "predictive"});
  if (job.scale == 1 && dice.chance(0.3)) job.way += fmt::format(" --atol {}", rtol / 10);
  job.accuracy = (is_single ? 100 : 500) * rtol;
}

}  // namespace

RandomJob draw_job(unsigned seed) {
  Dice dice(seed);
  RandomJob job;
  const bool is_stiff = dice.chance(0.2), has_constraint = dice.chance(0.15);
  draw_model(dice, job, is_stiff, has_constraint);
  job.has_noise = !is_stiff && dice.chance(0.08);
  draw_question(dice, job);
  draw_way(dice, job, is_stiff || has_constraint);
  return job;
}

}  // namespace odec::test
