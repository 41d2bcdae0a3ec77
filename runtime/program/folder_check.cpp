#include "runtime/program/folder_check.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "compiler/support/labels.h"
#include "compiler/support/text.h"

namespace odec {
namespace {

[[noreturn]] void refuse(const std::filesystem::path& folder, std::string_view fact,
                         std::string_view remedy) {
  throw UserError(fmt::format("{} was compiled {}; compile it again {}, or give oderun the model itself",
                              folder.string(), fact, remedy));
}

}  // namespace

void check_target(const abi::Manifest& manifest, const CodeTarget& target,
                  const std::filesystem::path& folder) {
  if (target.gpu ? !manifest.gpu : !manifest.cpu)
    refuse(folder, target.gpu ? "only for the CPU" : "only for a GPU", "with --target gpu,cpu");
  const std::string& compiled = target.gpu ? manifest.gpu->arch : manifest.cpu->isa;
  if (!target.runs(compiled))
    refuse(folder, fmt::format("for {}, which this device lacks", compiled),
           fmt::format("with --{} {}", target.gpu ? "arch" : "isa", target.architecture));
}

void check_variant(const abi::Manifest& manifest, const ModelVariant& variant,
                   const std::filesystem::path& folder) {
  for (const auto& [name, value] : variant.constants)
    if (manifest.constants.at(name) != value)
      refuse(folder, fmt::format("with the constant {} = {}", name, manifest.constants.at(name)),
             fmt::format("with --set {}={}", name, value));
  for (const std::string& name : variant.by_element)
    refuse(folder, fmt::format("to replace the large matrix `{}` only whole", name),
           "with --elements " + name);
}

void check_request(const abi::Manifest& manifest, const ProgramRequest& request,
                   const std::filesystem::path& folder) {
  const ProgramRequest::Essentials& wanted = request.essentials;
  const auto agree = [&](std::string_view flag, const std::string& asked, const std::string& compiled) {
    if (!asked.empty() && asked != compiled)
      refuse(folder, fmt::format("without --{} '{}'", flag, asked), "with that flag");
  };
  if (wanted.method != "auto") agree("method", wanted.method, manifest.method);
  agree("controller", wanted.controller, manifest.controller);
  agree("precision", wanted.precision, manifest.precision);
  agree("start", wanted.start, manifest.start);
  agree("warmup", wanted.warmup, manifest.warmup);
  agree("duration", wanted.duration, manifest.duration);
  for (const std::string& value : wanted.warmup_set)
    if (!std::ranges::contains(manifest.warmup_set, value)) agree("warmup-set", value, "");
  agree("gradient", wanted.gradient, manifest.gradient);
  if (wanted.gradient_mode != "auto" && !manifest.gradient.empty())
    agree("gradient-mode", wanted.gradient_mode, manifest.gradient_mode);
  agree("save-every", wanted.save_every, manifest.save_every);
  agree("summary-every", wanted.summary_every, manifest.summary_every);
  agree("sample-every", wanted.sample_every, manifest.sample_every);
  if (wanted.is_backward != manifest.is_backward)
    refuse(folder, manifest.is_backward ? "for negative durations" : "for positive durations",
           manifest.is_backward ? "without --backward" : "with --backward");
  for (std::size_t i = 0; i < wanted.scaled.size(); ++i)
    if (!manifest.settable.contains(factor_label(wanted.scaled, i))) agree("scale", wanted.scaled[i], "");
  const auto require_output = [&](std::string_view flag, std::string_view kind, const abi::Columns& known,
                                  const std::string& spec) {
    if (known.contains(spec)) return;
    // The manifest has only names, so whether this one has the same definition is unknown.
    if (const std::string name(trimmed(spec.substr(0, spec.find('=')))); known.contains(name))
      throw UserError(
          fmt::format("{} already has a {} `{}`; leave out --{} '{}', or compile it again to change that one",
                      folder.string(), kind, name, flag, spec));
    agree(flag, spec, "");
  };
  for (const std::string& spec : wanted.save) require_output("save", "saved value", manifest.series, spec);
  for (const std::string& spec : wanted.summary)
    require_output("summary", "summary", manifest.summaries, spec);
  for (const std::string& name : wanted.sensitivity)
    if (!manifest.sensitivities.contains(name) && !manifest.sensitivities.contains(replaced(name, "(0)", "")))
      agree("sensitivity", name, "");
  if (wanted.is_continuable && !manifest.is_continuable)
    refuse(folder, "without --continuable, so its sensitivities cannot go on from earlier ones",
           "with that flag");
  if (wanted.observations != "none" && !manifest.predicts)
    agree("observations", wanted.observations, manifest.reads_observations ? "likelihood" : "none");
  if (manifest.records != "steady_states") agree("records", wanted.records, manifest.records);
  if (wanted.covariates != manifest.covariates)
    refuse(folder, "for other covariates than change in these records",
           fmt::format("with --covariates '{}'", fmt::join(wanted.covariates, ",")));
  for (const std::string& name : wanted.per_row)
    if (!std::ranges::contains(manifest.per_row, name)) agree("per-row", name, "");
  for (const std::string& name : request.dosed)
    if (!std::ranges::contains(manifest.dosed, name)) agree("dosed", name, "");
  for (const abi::Feature feature : request.features)
    if (!manifest.has(feature) &&
        (manifest.adaptive || (feature != abi::Feature::state_atol && feature != abi::Feature::step_options)))
      refuse(folder, fmt::format("--without {}", abi::feature_names[std::to_underlying(feature)]),
             "with that feature");
}

}  // namespace odec
