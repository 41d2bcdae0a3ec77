// The pipeline: text → Model → Problem → passes → kernel IR → code for each target → files.
#include "compiler/compile.h"

#include <deque>

#include "compiler/describe.h"
#include "compiler/legs.h"
#include "compiler/program_builder.h"
#include "compiler/stub.h"
#include "runtime/abi/matrices.h"

namespace odec {

Compiled compile(const CompileOptions& options, Stopwatch& stopwatch) {
  options.check();
  CompilePlan plan{.model = load_model(options)};
  extract_default_times(plan, options.request);
  const Legs legs(plan.model, options);
  stopwatch.finish("read the model");

  plan.problem = derive_problem(plan.model, derivation_choices(legs.options()));
  stopwatch.finish("derive the problem");
  if (options.dump == "problem") return {.dump = print(plan.problem)};

  plan.passes = plan_passes(plan.model, plan.problem, legs.options());
  legs.complete(plan);
  const std::span<const PassPlan> passes = passes_to_compile(plan, options);
  std::deque<ProgramBuilder> programs;
  for (const PassPlan& pass : passes) programs.emplace_back(plan, pass, options);
  stopwatch.finish("choose the method");
  if (options.dump == "manifest") return {.dump = to_json(programs.front().manifest())};
  if (!options.dump.empty()) return {.dump = programs.front().dump(options.dump)};

  for (ProgramBuilder& program : programs) program.start();
  stopwatch.finish("record the kernels");

  ProgramFiles files;
  for (size_t i = 0; i < passes.size(); ++i) programs[i].finish(files, i == 0 ? "" : passes[i].name);
  if (options.pass.empty() && !plan.model.graph->matrices.empty())
    files[abi::matrix_file] = matrix_buffer(*plan.model.graph, programs.front().manifest());
  files[plan.model.name + ".h"] = host_stub(programs.front().manifest());
  stopwatch.finish("generate code");
  return {std::move(files)};
}

}  // namespace odec
