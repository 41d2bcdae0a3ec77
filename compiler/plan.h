// All that is decided for a model before any code is recorded.
#pragma once

#include "compiler/options.h"

namespace odec {

// A solve kernel, which gets a program of its own; see abi::Pass.
struct PassPlan {
  std::string name;  // of its subfolder; empty for the first, which takes all runs
  integrate::KernelConfig config;
  std::shared_ptr<const derive::Problem> problem;  // null where it is the plan's
};

struct CompilePlan {
  model::Model model;
  derive::Problem problem;
  std::vector<PassPlan> passes;   // in the order in which they run, except that the first warm-up goes first
  size_t handover = 0;            // see abi::Manifest
  size_t hidden_derivatives = 0;  // further hidden summaries, of passes in forward mode
  // Times that the model's file gives and the user does not.
  std::optional<double> default_start;
  std::optional<double> default_warmup;
  std::optional<double> default_duration;

  const derive::Problem& problem_of(const PassPlan& pass) const {
    return pass.problem ? *pass.problem : problem;
  }
  bool has_per_run_schedule() const {
    return model.schedule.start || model.schedule.warmup || model.schedule.duration ||
           model.schedule.has_intervals();
  }
};

// These throw UserError for a wrong model or option.
model::Model load_model(const CompileOptions& options);
// Moves such times out of the model's schedule, so that they stay settable.
void extract_default_times(CompilePlan& plan, const model::Request& request);
derive::Choices derivation_choices(const CompileOptions& options);
std::vector<PassPlan> plan_passes(const model::Model& model, const derive::Problem& problem,
                                  const CompileOptions& options);
// Whether the options ask for the code of any pass that has this word in its name.
bool compiles_later_passes(const CompileOptions& options, std::string_view name);
// Those whose code the options ask for. The first goes into the program folder itself.
std::span<const PassPlan> passes_to_compile(const CompilePlan& plan, const CompileOptions& options);

}  // namespace odec
