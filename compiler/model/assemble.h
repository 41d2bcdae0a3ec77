// The steps from checked names to a Model, in the order in which `build_model` takes them.
#pragma once

#include "compiler/model/expander.h"
#include "compiler/model/load.h"

namespace odec::model {

// What the steps share. They report errors to `diagnostics` and go on.
struct Assembly {
  const Names& names;
  Expander& expander;
  Model& model;
  Diagnostics& diagnostics;
};

// Parameters, states, inputs, noises and named expressions.
void add_variables(const Assembly& assembly);
// Rates, constraints and events. A state that only events assign gets the rate 0.
void add_dynamics(const Assembly& assembly);
// The `observe` and `dose` statements, and the summary `loglik`.
void add_data_statements(const Assembly& assembly, const Request& request);
// What is saved, the summaries and the schedule.
void add_outputs(const Assembly& assembly, const Request& request);
void add_warmup_values(const Assembly& assembly, const Request& request);

// Checks what each part may depend on, and that initial values and parameters have no cycles.
void check_model(const Model& model, Diagnostics& diagnostics);

// A number in the place of a condition means "is not 0".
Expr as_condition(Expr e);

// How a model spells each SummaryKind.
std::string_view summary_name(SummaryKind kind);
std::string_view distribution_name(Distribution distribution);

}  // namespace odec::model
