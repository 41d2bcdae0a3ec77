#include "runtime/program/folder_check.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/support/text.h"

namespace odec {
namespace {

[[noreturn]] void refuse(const std::filesystem::path& folder, std::string_view fact,
                         std::string_view remedy) {
  throw UserError(fmt::format("{} was compiled {}; compile it again {}, or give oderun the model itself",
                              folder.string(), fact, remedy));
}

bool has_name(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::any_of(names, [&](const std::string& known) {
    return known == name || known.starts_with(name + '[') || known.starts_with(name + ".count");
  });
}

}  // namespace

void check_target(const abi::Manifest& manifest, const Target& target, const std::filesystem::path& folder) {
  if (target.gpu ? !manifest.gpu : !manifest.cpu)
    refuse(folder, target.gpu ? "only for the CPU" : "only for a GPU", "with --target gpu,cpu");
  const std::string& compiled = target.gpu ? manifest.gpu->arch : manifest.cpu->isa;
  if (!target.runs(compiled))
    refuse(folder, fmt::format("for {}, which this device lacks", compiled),
           fmt::format("with --{} {}", target.gpu ? "arch" : "isa", target.architecture));
}

void check_request(const abi::Manifest& manifest, const Request& request,
                   const std::filesystem::path& folder) {
  const Request::Essentials& wanted = request.essentials;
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
  for (const std::string& name : wanted.save)
    if (!has_name(manifest.series, name)) agree("save", name, "");
  for (const std::string& spec : wanted.summary) {
    if (has_name(manifest.summaries, spec)) continue;
    // The manifest has only names, so whether this one has the same definition is unknown.
    if (const std::string name(trimmed(spec.substr(0, spec.find('=')))); has_name(manifest.summaries, name))
      throw UserError(fmt::format(
          "{} already has a summary `{}`; leave out --summary '{}', or compile it again to change that one",
          folder.string(), name, spec));
    agree("summary", spec, "");
  }
  for (const std::string& name : wanted.sensitivity)
    if (std::ranges::none_of(manifest.final, [&](const std::string& known) {
          const std::size_t at = known.rfind(")/d(" + name);
          return at != std::string::npos &&
                 known.find_first_of("([)", at + 4 + name.size()) == at + 4 + name.size();
        }))
      agree("sensitivity", name, "");
  for (const std::string& name : request.dosed)
    if (!has_name(manifest.dosed, name)) agree("dosed", name, "");
  for (const abi::Feature feature : request.features)
    if (!manifest.has(feature) &&
        (manifest.adaptive || (feature != abi::Feature::state_atol && feature != abi::Feature::step_options)))
      refuse(folder, fmt::format("--without {}", abi::feature_names[static_cast<int>(feature)]),
             "with that feature");
}

}  // namespace odec
