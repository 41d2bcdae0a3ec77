#include "compiler/integrate/stepper.h"

#include "compiler/support/errors.h"

namespace odec::integrate {

std::unique_ptr<Stepper> make_stepper(const StepperContext& context) {
  switch (context.run.config.method.family) {
    case Family::explicit_rk: return make_explicit_rk(context);
    case Family::rosenbrock: return make_rosenbrock(context);
    case Family::dirk: return make_dirk(context);
    case Family::collocation: return make_collocation(context);
    case Family::bdf: return make_bdf(context);
    case Family::taylor: return make_taylor(context);
    case Family::rush_larsen:
    case Family::ito_taylor: return make_formula_step(context);
    case Family::stochastic_rk: return make_stochastic_rk(context);
  }
  internal_error("a method of no known family");
}

}  // namespace odec::integrate
