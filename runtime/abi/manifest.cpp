#include "runtime/abi/manifest.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "compiler/support/errors.h"
#include "runtime/abi/columns_json.h"
#include "runtime/abi/matrices.h"

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<T>());
  }
};

namespace odec::abi {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Columns, labels, groups)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Pass, kernel, method, family, takes, program)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SettableValue, is_state, default_value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MatrixParameter, name, rows, columns, offset)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuCode, file, arch, block_size, lanes, workspace_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CpuCode, file, isa, lanes, workspace_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SourceFile, path, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, version, name, sources, precision, method, controller, adaptive,
                                   passes, features, step_cost, settable, settable_values, constants,
                                   matrices, matrix_bytes, folded, sensitivities, is_continuable, states,
                                   final, series, summaries, events, inputs, dosed, data_files, warnings,
                                   has_delayed_events, has_noise, history_record_bytes, handover, gradient,
                                   gradient_mode, warmup_set, observed, distributions, per_row,
                                   reads_observations, predicts, ruled, infused, has_regimen, records,
                                   covariates, default_start, default_warmup, default_duration, start, warmup,
                                   duration, gpu, cpu, hidden_summaries, save_every, summary_every,
                                   sample_every, is_backward)

namespace {

bool is_plausible(const Manifest& manifest) {
  const auto has_lanes = [](const auto& code) {
    return !code || (code->lanes > 0 && code->workspace_bytes >= 0);
  };
  for (const Columns* columns : {&manifest.settable, &manifest.folded, &manifest.sensitivities,
                                 &manifest.states, &manifest.final, &manifest.series, &manifest.summaries})
    if (!groups_fit(columns->groups, columns->size())) return false;
  for (const MatrixParameter& matrix : manifest.matrices) {
    const std::int64_t entries = manifest.matrix_bytes / matrix_entry_bytes(manifest.precision);
    if (matrix.rows <= 0 || matrix.columns <= 0 || matrix.offset < 0 ||
        (entries - matrix.offset) / matrix.rows < matrix.columns)
      return false;
  }
  const auto takes_a_mark = [](const Pass& pass) { return !pass.takes || is_mark(*pass.takes); };
  constexpr std::int64_t longest_record = 1 << 30;
  return manifest.history_record_bytes >= 0 && manifest.history_record_bytes <= longest_record &&
         !manifest.sources.empty() && manifest.hidden_summaries >= 0 && manifest.handover >= 0 &&
         manifest.handover <= 1 << 30 && manifest.states.size() <= manifest.final.size() &&
         manifest.settable.size() == std::ssize(manifest.settable_values) &&
         std::ranges::contains(manifest.passes, solve_kernel, &Pass::kernel) &&
         std::ranges::all_of(manifest.passes, takes_a_mark) && has_lanes(manifest.cpu) &&
         has_lanes(manifest.gpu) && (!manifest.gpu || manifest.gpu->block_size >= manifest.gpu->lanes);
}

}  // namespace

bool Manifest::has(Feature feature) const {
  return std::ranges::contains(features, feature_names[std::to_underlying(feature)]);
}

std::string to_json(const Manifest& manifest) {
  return nlohmann::json(manifest).dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

bool is_manifest(std::string_view json) {
  const auto parsed = nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false);
  return parsed.contains("version") && parsed.contains("settable");
}

Manifest parse_manifest(std::string_view json, std::string_view origin) {
  try {
    const auto parsed = nlohmann::json::parse(json);
    if (parsed.at("version") != program_version)
      throw UserError(
          fmt::format("{} was written by another version of odec; compile the model again", origin));
    Manifest manifest = parsed.get<Manifest>();
    if (!is_plausible(manifest))
      throw UserError(fmt::format("{} is damaged; compile the model again", origin));
    return manifest;
  } catch (const nlohmann::json::exception& error) {
    throw UserError(fmt::format("{} is damaged ({}); compile the model again", origin, error.what()));
  }
}

}  // namespace odec::abi
