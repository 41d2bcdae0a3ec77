#include "compiler/derive/backward.h"

#include <algorithm>

#include "compiler/model/dependencies.h"
#include "compiler/support/errors.h"

namespace odec::derive {

using symbolic::Expr;
using symbolic::Op;

model::Model in_reversed_time(model::Model model) {
  if (!model.noises.empty())
    throw UserError("a model with noise cannot run backwards; give a positive duration");
  if (std::ranges::any_of(model.events, [](const model::Event& event) { return bool(event.delay); }))
    throw UserError("an event with a delay cannot run backwards; give a positive duration");
  rewrite_expressions(model, [&](Expr original, Expr rebuilt) {
    if (original.op() == Op::past)
      throw UserError("a delay equation cannot run backwards; give a positive duration");
    return original == model.time || original.op() == Op::rate ? -rebuilt : rebuilt;
  });
  const auto negate = [](Expr& e) { e = e ? -e : e; };
  for (model::State& state : model.states) negate(state.rate);
  for (model::Event& event : model.events) {
    for (Expr& time : event.times) negate(time);
    negate(event.from);
  }
  // An integral from a later to an earlier time has the opposite sign.
  for (model::Summary& summary : model.summaries)
    if (summary.kind == model::SummaryKind::integral) negate(summary.subject);
  model::Schedule& schedule = model.schedule;
  negate(schedule.start);
  negate(schedule.duration);
  if (schedule.warmup) schedule.warmup = apply(Op::abs, schedule.warmup);
  return model;
}

}  // namespace odec::derive
