#include "tests/integrate/random_job.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "compiler/support/text.h"
#include "tests/support/dice.h"

namespace odec::test {
namespace {

using Spellings = std::vector<std::string>;

// U is a state, A and B are values from 0.2 to 0.8, and D is a small width.
// clang-format off
const std::vector<Spellings> broad_terms{
  {"sin(3*A*k*t)", "cos(3*A*k*t - pi/2)", "2*sin(1.5*A*k*t)*cos(1.5*A*k*t)"},
  {"tanh(2*U)", "2*sigmoid(4*U) - 1", "sinh(2*U)/cosh(2*U)"},
  {"cos(U*y)", "1 - 2*sin(U*y/2)^2"},
  {"1/(1 + U^2)", "(1 + U*U)^-1", "cos(atan(U))^2"},
  {"exp(-U^2/A)", "exp(-U*U)^(1/A)"},
  {"sigmoid(8*(U - A))", "(1 + tanh(4*U - 4*A))/2"},
  {"hill(U^2, A, 2.5)", "abs(U)^5/(A^2.5 + abs(U)^5)"},
  {"1/exprel(tanh(U))", "exp(-tanh(U))/exprel(-tanh(U))"},
  {"atan(k*U)", "atan2(U, 1/k)"},
  {"sqrt(1 + sin(U)^2)", "hypot(1, sin(U))", "(2 - cos(U)^2)^0.5"},
  {"abs(sin(U) - A)", "max(sin(U) - A, A - sin(U))", "(if sin(U) > A then sin(U) - A else A - sin(U))"},
  {"max(tanh(U), A*k - 0.6)", "-min(-tanh(U), 0.6 - A*k)"},
  {"min(cos(x), cos(y))", "(cos(x) + cos(y) - abs(cos(x) - cos(y)))/2"},
  {"clamp(U, -A, B)", "max(min(U, B), -A)"},
  {"max(tanh(U), 0)^2", "tanh(U)*max(tanh(U), 0)"},
  {"abs(t - 3*A*k)/3", "sign(t - 3*A*k)*(t/3 - A*k)"},
  {"pulse(A, B*k/2, 1.7)", "(t >= A and t - A - 1.7*floor((t - A)/1.7) < B*k/2)"},
  {"step(t - 4*A)", "(t/4 > A)", "(1 + sign(t - 4*A))/2"},
  {"(t % (1 + A))", "(t - (1 + A)*floor(t/(1 + A)))"},
  {"(if x > A then 1 else 0)", "step(x/A - 1)", "(not x <= A)"},
  {"floor(2*x + A)/3", "(2*x + A - (2*x + A) % 1)/3", "(ceil(2*x + A) - 1)/3"},
  {"step(sin(4*A*t + 1))", "((4*A*t + 1) % (2*pi) < pi)"},
};

// Bells, bumps and pairs of steep edges, in time and in the states.
const std::vector<Spellings> narrow_terms{
  {"20*exp(-((t - 1 - A*k)/D)^2)", "20*exp(-(t - 1 - A*k)*(t - 1 - A*k)/D^2)", "20/exp(((1 + A*k)/D - t/D)^2)",
   "20*2^(-(t - 1 - A*k)^2/(D*D*log(2)))"},
  {"exp(-((U - A/2)/D)^2)", "exp(-(U - A/2)*(U - A/2)/(D*D))", "exp((A*U - U^2 - A^2/4)/D^2)", "exp(-1)^((2*U - A)^2/(4*D^2))"},
  {"1/cosh((U - A/2)/D)^2", "(1 - tanh((U - A/2)/D)^2)", "4*sigmoid((2*U - A)/D)*sigmoid((A - 2*U)/D)", "2/(1 + cosh((2*U - A)/D))"},
  {"1/(1 + (U/D)^2)", "D*D/(D*D + U*U)", "(D/hypot(U, D))^2", "cos(atan(U/D))^2"},
  {"cos(2*U + t)^20", "(1 - sin(2*U + t)^2)^10", "((1 + cos(4*U + 2*t))/2)^10"},
  {"5*exp((cos(t + 3 + A) - 1)/D^2)", "5*exp(-2*(sin((t + 3 + A)/2)/D)^2)"},
  {"50*max(0.1 - abs(U - A/2), 0)^2", "50*(if abs(U - A/2) < 0.1 then (0.1 - abs(U - A/2))^2 else 0)",
   "50*max(min(U - A/2 + 0.1, A/2 + 0.1 - U), 0)^2"},
  {"5*(tanh((t - 2 - A)/D) - tanh((t - 2.06 - A)/D))", "10*(sigmoid(2*(t - 2 - A)/D) - sigmoid(2*(t - 2.06 - A)/D))",
   "10/(1 + exp((2*t - 4.12 - 2*A)/D)) - 10/(1 + exp((2*t - 4 - 2*A)/D))"},
  {"2*sigmoid((U - A/2)/D*3)*sigmoid((A/2 + 0.03 - U)/D*3)", "(1 + tanh(1.5*(U - A/2)/D))*(1 - tanh(1.5*(U - A/2 - 0.03)/D))/2",
   "2*exp(-log1p(exp(3*(A/2 - U)/D)) - log1p(exp(3*(U - A/2 - 0.03)/D)))"},
  {"(erf((U - A/2)/D) - erf((U - A/2)/D - 3))", "(erfc((U - A/2)/D - 3) - erfc((U - A/2)/D))"},
};
// clang-format on

double draw_number(Dice& dice) { return std::round(1e4 * dice.between(0.2, 0.8)) / 1e4; }

// Replaces each `#` by a number from 0.2 to 0.8.
std::string filled(Dice& dice, std::string_view pattern) {
  std::string text;
  for (const char c : pattern) text += c == '#' ? fmt::to_string(draw_number(dice)) : std::string(1, c);
  return text;
}

// Returns its name.
std::string add_term(Dice& dice, RandomJob& job, bool is_narrow) {
  Spellings spellings = dice.one_of(is_narrow ? narrow_terms : broad_terms);
  const std::string number = std::to_string(job.terms.size() + 1), state = dice.one_of({"x", "y", "z"});
  for (std::string& text : spellings) text = replaced(text, "U", state);
  for (const std::string value : {"A", "B", "D"}) {
    if (!spellings.front().contains(value)) continue;
    const std::string name = value + number;
    job.values[name] = value == "D" ? dice.one_of<double>({0.01, 0.02}) : draw_number(dice);
    for (std::string& text : spellings) text = replaced(text, value, name);
  }
  job.terms.push_back(spellings);
  return "f" + number;
}

void add_input(Dice& dice, RandomJob& job) {
  const std::string kind = dice.one_of({"linear", "cubic", "hold"});
  const bool is_periodic = dice.chance(0.3);
  job.forcing += fmt::format(" --input input.csv --interpolate {}{}", kind, is_periodic ? " --periodic" : "");
  // The samples lie on a spline that has no knot at the second and the last but one.
  const std::vector<double> times{0, draw_number(dice), 2.13, 2.31, 3.77};
  const double a = draw_number(dice), b = draw_number(dice);
  const auto spline = [&](double t) {
    return a + t * (t - 2) * (b - t / 2) + std::pow(std::max(t - 2.13, 0.0), 3);
  };
  const std::string s = is_periodic ? "(t % 3.77)" : "clamp(t, 0, 3.77)";
  std::string& table = job.tables["input.csv"] = "t,u\n";
  job.input.clear();
  for (size_t i = 0; i < times.size(); ++i) {
    const double t = times[i], next = i + 1 < times.size() ? times[i + 1] : t + 1;
    table += fmt::format("{},{}\n", t, spline(t));
    const double slope = kind == "hold" ? 0 : (spline(next) - spline(t)) / (next - t);
    job.input += fmt::format("if {0} < {1} then {2} + ({3})*({0} - {4}) else ", s, next, spline(t), slope, t);
  }
  job.input += "0";
  if (kind == "cubic")
    job.input = fmt::format("{1} + {0}*({0} - 2)*({2} - {0}/2) + max({0} - 2.13, 0)^3", s, a, b);
}

void add_doses(Dice& dice, RandomJob& job) {
  const double amount = 0.4 * job.scale, time = draw_number(dice) + 1.7e-5, duration = draw_number(dice);
  job.tables["doses.csv"] =
      fmt::format("t,state,amount,duration\n{1},X,{0},\n1.913,Y,-{0},{2}\n", amount, time, duration);
  job.forcing += " --doses doses.csv";
  job.bolus = fmt::format("at {} {{ X = X + {} }}\n", time, amount);
  job.infusion = fmt::format("-{0}/{1}*(1.913 <= t < 1.913 + {1})", amount, duration);
}

std::string draw_event(Dice& dice) {
  return dice.one_of({"every 1 + # from # { X = X + #*k*S }", "at #*k, 3 + # { Y = Y - #*S }",
                      "when x < -#/3 { Y = #*Y }", "when z > #/4 { X = X*#; N = N + k }",
                      "when y > #/2 and t > 1.1 { Z = -Z }", "when x == #/2 { N = N + y }",
                      "when t > 3 and x > -#/4 { stop }"});
}

// A damped oscillator x, y drives z. The states proper are in capitals, in units of S.
void draw_model(Dice& dice, RandomJob& job, double narrow_share, bool is_stiff, bool has_constraint) {
  job.scale = dice.one_of<double>({1, 1, 1, 1e-9, 1e6});
  std::string text = fmt::format("const S = {}\n", job.scale) +
                     "state X = S*(0.5 + #*k), Y = -S*#, Z = 0, N = 0\nx = X/S; y = Y/S; z = Z/S\n";
  std::string force = "1e-7*W[0] + u + extra + #*" + add_term(dice, job, dice.chance(narrow_share));
  if (job.is_large) {
    text += "state c[i in 1..66] = sin(i)/2\nc[1]' = x - c[1]\n";
    text += "c[i in 2..66]' = 2*(c[i - 1] - c[i]) - #*c[i]^3 + 1e-7*W[i]\n";
    force += " + 0.01*sum(c)";
  }
  if (dice.chance(0.5)) force += " - #*" + add_term(dice, job, dice.chance(narrow_share / 2));
  if (dice.chance(0.25)) add_input(dice, job);
  if (dice.chance(0.2)) add_doses(dice, job);

  text += !has_constraint
              ? "w = x\n"
              : "unknown w\n" + dice.one_of({"0 = w + w^3 - x\n", "0 = w + tanh(w)/2 - max(x, -#)\n",
                                             "0 = 2*w + abs(w) - x\n"});
  text += "N' = 0; X' = Y\nY' = infusion + S*(-k*w - #*y - 0.2*z + " + force + ")\n";
  text += fmt::format("Z' = S*{}*({} - z)\n", is_stiff ? 2e4 : dice.one_of<double>({1, 5}),
                      dice.one_of({"sin(x*y)", "tanh(x)", "abs(sin(x))"}));
  while (dice.chance(0.4)) text += draw_event(dice) + "\n";
  job.model = filled(dice, text);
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
  oracle::Question& question = job.question;
  question.start = dice.chance(0.3) ? -0.4713 : 0;
  question.warmup = dice.chance(0.3) ? 0.75317 : 0;
  question.duration = dice.chance(0.1) ? "4.03+k" : "5.03";
  job.tables["data.csv"] = "t,x\n";
  for (const double t : {1.0171, 2.2913, 2.2913, 4.0137})
    job.tables["data.csv"] +=
        fmt::format("{},{}\n", t, question.data.emplace_back(t, draw_number(dice)).second);
  if (dice.chance(0.6)) {
    question.saved = {"x", "y", "w"};
    if (dice.chance(0.5))
      question.save_every = 0.310713;
    else
      question.save_at = {0.9137, 2.7181, 2.7191, 4.01};
  }
  bool has_peaks = false;
  for (int i = 0; i < 3 && dice.chance(0.7); ++i) {
    const std::string summary = filled(dice, draw_summary(dice));
    question.summaries[summary.substr(0, summary.find('(')) + std::to_string(i)] = summary;
    has_peaks = has_peaks || summary.ends_with(", 9)");
  }
  if (question.summaries.empty()) return;
  // The window of a peak that lies just before a boundary depends on the tolerance.
  if (dice.chance(0.3) && !has_peaks) question.summary_every = 1.25131;
  if (dice.chance(0.15)) question.sample_every = 0.10713;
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
                         "sdirk4", "radau3", "ros3p", "bdf", "bdf_gmres"})
          : dice.one_of({"tsit5", "dopri5", "cash_karp", "rkf45", "bs3", "vern7", "dop853", "taylor"});
  const double rtol = is_single ? 1e-5 : dice.one_of<double>({1e-6, 1e-8});
  job.way += fmt::format(" --method {} --rtol {}", method, rtol);
  if (dice.chance(0.15)) job.way += " --controller " + dice.one_of({"i", "pi", "pid", "predictive"});
  if (job.scale == 1 && dice.chance(0.3)) job.way += fmt::format(" --atol {}", rtol / 10);
  job.accuracy = 100 * rtol;
}

void draw_delay_or_sliding(Dice& dice, RandomJob& job) {
  const std::string start = fmt::format("const t0 = {}\n", job.question.start);
  if (dice.chance(0.2)) {
    const std::string both = start + "state p = 0.3\np' = k*cos(3*t)\ndelay = " +
                             dice.one_of({"0.4*k", "0.003*k", "0.5 + x^2/(8 + 8*x^2)"}) + "\n";
    job.extra = both + "extra = p(t - delay)\n";
    job.extra_reference = both + "extra = 0.3 + k*(sin(3*max(t - delay, t0)) - sin(3*t0))/3\n";
  } else if (dice.chance(0.2)) {
    const std::string both = start + "state p = 0.2\npush = (t - t0)*k/3\np' = push - extra\n";
    job.extra =
        both + "extra = " + dice.one_of({"sign(p)", "if p > 0 then 1 else -1", "1 - 2*(2*p <= 0)"}) + "\n";
    job.extra_reference = both + "extra = if t - t0 < 3*(1 - sqrt(1 - 0.4*k/3))/k then 1 else min(push, 1)\n";
  }
}

}  // namespace

std::string RandomJob::question_flags() const {
  std::string flags = forcing + fmt::format(" --start {} --warmup {} --duration {}", question.start,
                                            question.warmup, question.duration);
  if (!question.saved.empty()) flags += fmt::format(" --save {}", fmt::join(question.saved, ","));
  if (!question.save_at.empty()) flags += fmt::format(" --save-at {}", fmt::join(question.save_at, ","));
  for (const auto& [name, spec] : question.summaries)
    flags += fmt::format(" --summary '{}={}{}'", name, spec,
                         asks_by_formulas && !spec.ends_with(", 9)") ? "*k/k" : "");
  for (const auto& [flag, spacing] : {std::pair("save", question.save_every),
                                      {"summary", question.summary_every},
                                      {"sample", question.sample_every}})
    if (spacing > 0) flags += fmt::format(" --{}-every {}{}", flag, spacing, asks_by_formulas ? "*k^0" : "");
  return flags;
}

oracle::Answers RandomJob::reference(double k, double disturbance) const {
  std::string text = fmt::format("const k = {}, W[0..66] = 0\nu = {}\ninfusion = {}\n{}{}", k, input,
                                 infusion, bolus, model + extra_reference);
  for (const auto& [name, value] : values) text += fmt::format("const {} = {}\n", name, value);
  for (size_t i = 0; i < terms.size(); ++i) text += fmt::format("f{} = {}\n", i + 1, terms[i].front());
  return answer(text, question,
                {.scales = {{"X", scale}, {"Y", scale}, {"Z", scale}}, .disturbance = disturbance});
}

RandomJob draw_job(unsigned seed) {
  Dice dice(seed);
  RandomJob job;
  const bool is_stiff = dice.chance(0.2), has_constraint = dice.chance(0.15);
  job.is_large = dice.chance(0.25);
  job.has_noise = !is_stiff && dice.chance(0.25);
  draw_model(dice, job, 0.2, is_stiff, has_constraint);
  draw_question(dice, job);
  job.has_sensitivities = dice.chance(0.35);
  draw_way(dice, job, is_stiff || has_constraint);
  job.asks_by_formulas = dice.chance(0.25);
  draw_delay_or_sliding(dice, job);
  return job;
}

RandomJob draw_narrow_job(unsigned seed) {
  Dice dice(seed);
  RandomJob job{.accuracy = 1e-4};
  draw_model(dice, job, 1, dice.chance(0.2), false);
  draw_question(dice, job);
  return job;
}

Spelling draw_spelling(const RandomJob& job, unsigned seed, double k, bool uses_flags) {
  Dice dice(seed);
  Spelling spelling{fmt::format(
      "param k = {}\ninfusion = 0\n{}\n{}\n{}", k, job.tables.contains("input.csv") ? "input u = 0" : "u = 0",
      job.has_noise ? fmt::format("noise W[0..{}]", job.is_large ? 66 : 0) : "W[0..66] = 0",
      job.model + job.extra)};
  for (size_t i = 0; i < job.terms.size(); ++i)
    spelling.model += fmt::format("f{} = {}\n", i + 1, dice.one_of(job.terms[i]));
  for (const auto& [name, value] : job.values) {
    if (uses_flags && dice.chance(0.6)) {
      // The default says nothing of the value.
      spelling.model += fmt::format("param {} = {}\n", name, dice.one_of<double>({1, 30, 0, -2}));
      spelling.flags += fmt::format(" --{} {}={}", dice.one_of({"set", "sweep"}), name, value);
    } else {
      spelling.model += fmt::format("{} {} = {}\n", dice.one_of({"const", "param"}), name, value);
    }
  }
  if (dice.chance(0.25))
    spelling.model = replaced(spelling.model, "\nY' = infusion + S*(", "\n2*X'' = 2*infusion + 2*S*(");
  return spelling;
}

}  // namespace odec::test
