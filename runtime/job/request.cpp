#include "runtime/job/request.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "runtime/job/data.h"
#include "runtime/options/check.h"
#include "runtime/platform/host.h"

namespace odec {
namespace {

bool has_one_atol(const Options& options) { return options.atol.size() == 1 && options.atol[0].name.empty(); }

void request_data(const Options& options, const Batch& batch, const abi::Manifest& model,
                  ProgramRequest::Essentials& essentials) {
  const ForcingFiles& files = batch.forcing;
  essentials.observations = files.observed() == nullptr         ? "none"
                            : wants_predictions(options, batch) ? "predictions"
                                                                : "likelihood";
  if (files.observations) essentials.per_row = per_row_parameters(*files.observations, model);
  if (!files.records) return;
  essentials.records = files.records->needs();
  essentials.covariates = files.records->changing_covariates();
}

// Threads whose tapes do not fit the working memory would stay idle.
bool affords_long_tape(const Options& options) {
  constexpr std::int64_t least_memory_per_thread = 1536 << 20;
  return !options.gradient.empty() && !options.memory &&
         host_memory().total >= least_memory_per_thread * available_threads();
}

}  // namespace

ProgramRequest make_request(const Options& options, const Batch& batch, const SettableNames& names,
                            CodeTarget target) {
  if (const std::string& asked = target.gpu ? options.arch : options.isa; !asked.empty()) {
    if (!target.runs(asked))
      throw UserError(fmt::format("this device has {}, so it cannot run {}", target.architecture, asked));
    target.architecture = asked;
  }
  ProgramRequest request{{std::move(target), options.method, options.controller, options.precision,
                          options.save, options.summary, options.sensitivity, expression_of(options.start),
                          expression_of(options.warmup), expression_of(options.duration),
                          options.max_registers, batch.continues_sensitivities}};
  request.essentials.has_plain_layout = options.plain_layout;
  request.essentials.has_long_tape = affords_long_tape(options);
  request.essentials.warmup_set = options.warmup_set;
  request.essentials.gradient = options.gradient;
  // One backward sweep gives one gradient, and that of the continuous solution.
  request.essentials.gradient_mode =
      options.summary_every || options.sample_every ? "forward" : options.gradient_mode;
  request.essentials.save_every = expression_of(options.save_every);
  request.essentials.summary_every = expression_of(options.summary_every);
  request.essentials.sample_every = expression_of(options.sample_every);
  request.essentials.scaled = batch.scaled;
  request.essentials.is_backward = batch.is_backward;
  request_data(options, batch, names.manifest(), request.essentials);
  request.dosed = batch.forcing.dosed;
  request.is_resumable = !options.output.empty();
  request.rtol = options.rtol;
  request.duration =
      std::abs(constant(options.duration).value_or(0)) + std::abs(constant(options.warmup).value_or(0));
  for (const auto& [index, value] : batch.fixed) request.vary.push_back(index);
  for (const Varied& varied : batch.varied)
    for (const int index : varied.targets) request.vary.push_back(index);
  for (const std::string& name : options.vary)
    for (const int index : names.require(flag_name("vary"), name)) request.vary.push_back(index);
  for (int index = 0; batch.chains && index < names.manifest().settable.size(); ++index)
    if (names.is_state(index)) request.vary.push_back(index);
  std::ranges::sort(request.vary);
  request.vary.erase(std::unique(request.vary.begin(), request.vary.end()), request.vary.end());

  using enum abi::Feature;
  if (options.save_every || options.save_at) request.features.push_back(series);
  request.features.push_back(options.sample_every ? sampled_summaries : continuous_summaries);
  if (!has_one_atol(options)) request.features.push_back(state_atol);
  if (options.dt || options.dt_min || options.dt_max || options.fixed)
    request.features.push_back(step_options);
  if (!options.input.empty()) request.features.push_back(inputs);
  if (logs_events(options)) request.features.push_back(event_log);
  if (options.rtol < abi::compensated_rtol) request.features.push_back(compensated_sums);
  if (batch.chains) request.features.push_back(carry);
  return request;
}

}  // namespace odec
