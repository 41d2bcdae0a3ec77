// Delayed values and histories.
#pragma once

#include "compiler/model/assemble.h"

namespace odec::model {

// Whether the name of `e` is that of a variable that may change along a solution. Only such a one is taken to
// be delayed by the brackets after it.
bool can_change(const Names& names, const syntax::Expression& e);

bool can_change(const Model& model, Expr e);

// Of the language or its prelude. Brackets after such a name call it.
bool is_built_in_function(const std::string& name);

// `subject` at the time `then`, element by element. `e` is how that is written.
Value delayed(const Value& subject, const Value& then, Expr time, const syntax::Expression& e);

void add_histories(const Assembly& assembly);

// Whether the model or what a job records reads a past value.
bool has_delays(const Model& model);

}  // namespace odec::model
