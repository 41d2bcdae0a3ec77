// Doses that the model delays or scales, and the covariates of dosing records; see Regimen in problem.h.
#pragma once

#include "compiler/derive/derive.h"
#include "compiler/derive/saltation.h"

namespace odec::derive {

// Fills `problem.regimen` if the doses need one. It follows `add_infusions`, and `definitions` are those of
// `define_run_inputs`.
void add_regimen(Problem& problem, const model::Model& model, const Choices& choices,
                 const ExprMap<Expr>& definitions);

// For a perturbation's direction: before the rates are differentiated, and once the variables have tangents.
void seed_infusions(Problem& problem, Direction& direction);
void add_dose_derivatives(Problem& problem, Direction& direction);

}  // namespace odec::derive
