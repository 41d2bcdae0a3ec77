// Fixed steps that are one formula: Rush-Larsen's, and those for noise.
#include <utility>

#include "compiler/derive/step_formulas.h"
#include "compiler/integrate/stepper.h"
#include "compiler/numerics/random.h"

namespace odec::integrate {
namespace {

derive::StepFormula formula_of(const Run& run) {
  const Method& method = run.options.method;
  if (method.family == Family::rush_larsen) return rush_larsen_step(run.problem, epsilon(run.options.real));
  return method.order == 1 ? euler_maruyama_step(run.problem) : wagner_platen_step(run.problem);
}

// Box and Muller's pair of standard normal numbers, from the two halves of an i64.
std::array<Real, 2> normal_pair(Type type, Int bits) {
  const auto uniform = [&](Int half) {
    return fma(to_real(type, to_int(Type::i32, half) >> 1), 0x1p-31, 0x1p-32);
  };
  const Real radius = sqrt(-2 * math(Op::log, uniform(bits))), half_turns = 2 * uniform(bits >> 32);
  return {radius * math(Op::cospi, half_turns), radius * math(Op::sinpi, half_turns)};
}

class FormulaStep final : public Stepper {
 public:
  FormulaStep(Run& run, const derive::StepFormula& step)
      : run_(run),
        normals_(step.normals.size()),
        next_(run.environment, step.next, {{run.problem.symbols(), {step.length}, step.normals}, 2}) {}

  // A fixed step needs no slope to estimate its length from.
  Vec restart(Real /*t*/, const Vec& /*y*/) override { return run_.zeros(); }

  Trial attempt(Real t, const Vec& y, const Pace& pace) override {
    const Interval step = pace.proposed();
    const Vec next = next_(t, {y, Vec(y.builder(), y.type(), {step.length}), draw(pace.number)});
    return {.step = step, .y = next, .interpolant = [=] { return straight_arc(step, y, next); }};
  }

 private:
  // Keyed by the seed, the run's number in the whole batch, and the step.
  Vec draw(Int step) const {
    constexpr size_t per_block = 4;
    const size_t blocks = (normals_ + per_block - 1) / per_block;
    const Array<Real> normals(run_.builder, run_.options.real, blocks * per_block);
    const Int run = run_.arguments[&SolveArguments::first_run] + to_i64(run_.index);
    const auto fill = [&](Int block) {
      Int place = block * per_block;
      for (const Int bits :
           philox(run_.arguments[&SolveArguments::seed], run, (to_i64(step) << 32) + to_i64(block)))
        for (const Real normal : normal_pair(run_.options.real, bits))
          normals.set(std::exchange(place, place + 1), normal);
    };
    if (is_rolled(normals_))
      for_(run_.builder, blocks, fill);
    else
      each(run_.builder, blocks, fill);
    return Vec(normals).slice(0, normals_);
  }

  Run& run_;
  size_t normals_;
  Formula next_;
};

}  // namespace

std::unique_ptr<Stepper> make_formula_step(const StepperContext& context) {
  return std::make_unique<FormulaStep>(context.run, formula_of(context.run));
}

}  // namespace odec::integrate
