// Reads numbers out of a model without solving it.
#pragma once

#include <map>

#include "compiler/model/load.h"
#include "compiler/symbolic/traverse.h"

namespace odec::test {

// The value of `e` at `time`, with every parameter, input and state at its default or initial value.
inline double value_of(const model::Model& model, symbolic::Expr e, double time = 0) {
  symbolic::ExprMap<symbolic::Expr> defaults{{model.time, model.graph->constant(time)}};
  for (const auto& parameter : model.parameters) defaults[parameter.symbol] = parameter.value;
  for (const auto& input : model.inputs) defaults[input.symbol] = input.fallback;
  for (const auto& state : model.states) defaults[state.symbol] = state.initial;
  for (symbolic::Expr before; before != e;) e = substitute(before = e, defaults);
  return evaluate(e, {});
}

using Values = std::map<std::string, double>;

inline Values saved_values(const model::Model& model, double time = 0) {
  Values values;
  for (const auto& saved : model.saved) values[saved.name] = value_of(model, saved.value, time);
  return values;
}

template <class Items>
std::vector<std::string> names_of(const Items& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const auto& item : items) names.push_back(item.name);
  return names;
}

}  // namespace odec::test
