// Fixed steps that are one formula: Rush-Larsen's, and the Itô-Taylor steps for noise.
#include "compiler/derive/step_formulas.h"
#include "compiler/integrate/stepper.h"
#include "compiler/integrate/steppers/normal_generator.h"

namespace odec::integrate {
namespace {

derive::StepFormula formula_of(const Run& run) {
  const Method& method = run.config.method;
  if (method.family == Family::rush_larsen) return rush_larsen_step(run.problem, epsilon(run.config.real));
  return method.order == 1 ? euler_maruyama_step(run.problem) : wagner_platen_step(run.problem);
}

class FormulaStep final : public Stepper {
 public:
  FormulaStep(Run& run, const derive::StepFormula& step)
      : run_(run),
        noise_(run, step.normals.size()),
        next_(run.environment, step.next, {{run.problem.symbols(), {step.length}, step.normals}, 2}) {}

  // A fixed step needs no slope to estimate its length from.
  Vec restart(Real /*t*/, const Vec& /*y*/) override {
    noise_.restart();
    return run_.zeros();
  }

  Trial attempt(Real t, const Vec& y, const StepRequest& request) override {
    const TimeStep step = request.proposed();
    const Vec next = next_(t, {y, Vec(y.builder(), y.type(), {step.length}), noise_.draw(request.number)});
    return {.step = step, .y = next, .interpolant = [=] { return linear_dense_output(step, y, next); }};
  }

 private:
  Run& run_;
  NormalGenerator noise_;
  Formula next_;
};

}  // namespace

std::unique_ptr<Stepper> make_formula_step(const StepperContext& context) {
  return std::make_unique<FormulaStep>(context.run, formula_of(context.run));
}

}  // namespace odec::integrate
