// Plans a job's legs: the run itself, and before it any warm-up to a steady state. See integrate/leg.h.
#pragma once

#include "compiler/plan.h"

namespace odec {

// What the model is to be read with: a time that lasts until rest is 0, and a periodic one is its period.
model::Request request_for_model(model::Request request);

class Legs {
 public:
  // Takes out of the model what belongs only to the warm-up. Throws UserError for a model or a job that can
  // have no steady state.
  Legs(model::Model& model, const CompileOptions& options);

  // For the run itself.
  const CompileOptions& options() const { return options_; }
  // Once the plan has that run's problem and passes.
  void complete(CompilePlan& plan) const;

 private:
  void add_warmup(CompilePlan& plan) const;
  void add_forward_mode(CompilePlan& plan) const;

  CompileOptions options_;
  integrate::Leg::Until until_ = integrate::Leg::Until::end;
  struct Warmup {
    model::Model model;
    CompileOptions options;
    integrate::Leg::Until until;
  };
  std::optional<Warmup> warmup_;
};

}  // namespace odec
