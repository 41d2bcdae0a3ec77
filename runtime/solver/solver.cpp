#include "odec/solver.h"

#include "runtime/solver/batch_solver.h"
#include "runtime/solver/tuning.h"
#include "runtime/solver/verification.h"

namespace odec {

class Solver::State {
 public:
  explicit State(const Options& options) : inputs(options) {}

  ModelInputs inputs;
  BatchSolver solver{inputs};
  BatchSolver reference{inputs};  // for Options::verify, so that both programs stay loaded
};

Solver::Solver(Options options)
    : options(std::move(options)), state_(std::make_unique<State>(this->options)) {}
Solver::Solver(Solver&&) noexcept = default;
Solver& Solver::operator=(Solver&&) noexcept = default;
Solver::~Solver() = default;

Result Solver::solve() {
  std::optional<Verification> verification;
  // First, so that a job which cannot be verified is refused before it has taken hours.
  if (options.verify && options.team.rank == 0)
    verification = verify(options, state_->inputs.source, state_->solver, state_->reference);
  return state_->solver.solve(options, verification);
}

void Solver::compile() { state_->solver.compile(options); }

std::string Solver::plan() { return state_->solver.plan(options); }

TunedSettings Solver::tuned_settings(const TuningLog& report) {
  BatchSolver& solver = state_->solver;
  const std::int64_t runs = solver.compile(options).runs;
  // On one device, whose choice goes by the whole batch.
  const Device& device = *solver.devices().devices()[0];
  Options given = options;
  given.device = device.gpu ? "gpu:" + std::to_string(*device.gpu) : "cpu";
  const TuningProblem problem{.runs = runs,
                              .is_on_gpu = device.gpu.has_value(),
                              .width = device.width,
                              .can_compile = !state_->inputs.source.is_folder(),
                              .is_adaptive = solver.devices().program().manifest.adaptive,
                              .solve = [&](const Options& candidate, std::int64_t most) {
                                return solver.solve_sample(candidate, most);
                              }};
  return race(std::move(given), problem, report);
}

std::string Solver::tune(const TuningLog& report) { return as_flags(tuned_settings(report)); }

ModelInfo Solver::model() {
  const SettableNames& names = state_->inputs.names;
  const abi::Manifest& manifest = names.manifest();
  ModelInfo info{.name = manifest.name, .summaries = manifest.summaries.labels};
  for (int i = 0; i < manifest.settable.size(); ++i) {
    const auto [is_state, default_value] = manifest.settable_values[i];
    (is_state ? info.states : info.parameters)
        .push_back({names.name_of(i), default_value, names.array_of(i)});
  }
  return info;
}

}  // namespace odec
